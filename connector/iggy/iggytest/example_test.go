package iggytest_test

import (
	"encoding/json"
	"fmt"
	"log"
	"net/http"

	"iggybridge/connector/iggy/iggytest"
)

func Example() {
	sim, err := iggytest.Start(iggytest.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer sim.Close()

	orders := sim.CreateStream("orders")
	sim.CreateTopic(orders, "paid", 3)
	fmt.Println(len(sim.State()), "items")
	sim.DeleteStream(orders)
	fmt.Println(len(sim.State()), "items")

	req, _ := http.NewRequest(http.MethodGet, sim.Node(0).URL()+"/metadata/changes?from=earliest", nil)
	req.Header.Set("Authorization", "Bearer "+iggytest.Token)
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		log.Panic(err)
	}
	defer resp.Body.Close()

	var page struct {
		Records []struct {
			Op         uint64
			Kind, Name string
		}
	}
	if err := json.NewDecoder(resp.Body).Decode(&page); err != nil {
		log.Panic(err)
	}
	for _, r := range page.Records {
		fmt.Println(r.Op, r.Kind, r.Name)
	}
	// Output:
	// 3 items
	// 0 items
	// 1 stream_created orders
	// 2 topic_created paid
	// 3 stream_deleted orders
}
