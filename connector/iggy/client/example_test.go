package client_test

import (
	"context"
	"fmt"
	"log"

	"iggybridge/connector/iggy"
	"iggybridge/connector/iggy/client"
	"iggybridge/connector/iggy/iggytest"
)

func Example() {
	server, err := iggytest.Start(iggytest.Options{})
	if err != nil {
		log.Panic(err)
	}
	defer server.Close()
	server.CreateTopic(server.CreateStream("orders"), "paid", 3)

	iggyClient, err := client.NewClient(client.Config{
		Nodes:       server.URLs(),
		Credentials: func() (client.Credentials, error) { return client.Credentials{Token: iggytest.Token}, nil },
	})
	if err != nil {
		log.Panic(err)
	}
	defer iggyClient.Close()

	page, err := iggyClient.Reader().Read(context.Background(), iggy.Query{From: iggy.Earliest, Limit: 100})
	if err != nil {
		log.Panic(err)
	}
	for _, r := range page.Records {
		fmt.Println(r.Op, r.Kind, r.Subject)
	}
	// Output:
	// 1 user_created users/0
	// 2 stream_created streams/0
	// 3 topic_created streams/0/topics/0
}
