package consumer_test

import (
	"fmt"
	"log"

	"iggybridge/connector/consumer"
)

// feed stands for the messages of any client: an empty snapshot, and a stream that is created.
var feed = []string{
	`{"type":"iggy.metadata.rebuild.started","epoch":"k3","seq":"1","data":{"reason":"initial","op":6,"groups":["streams"]}}`,
	`{"type":"iggy.metadata.rebuild.completed","epoch":"k3","seq":"2","data":{"op":6,"items":0}}`,
	`{"type":"iggy.metadata.change.streams.stream_created","epoch":"k3","seq":"3","data":{
		"op":7,"ordinal":0,"checksum":"5f0c1d2e3a4b5c6d7e8f90a1b2c3d4e5","timestamp":1767225600000000,
		"group":"streams","kind":"stream_created","stream_id":1,"stream_created_op":7,"name":"orders"}}`,
}

func ExampleMirror() {
	var m consumer.Mirror
	consumer.Watch(&m, consumer.Callbacks[consumer.Stream]{
		Added: func(s consumer.Stream) { fmt.Println("added", s.Name) },
	})
	for _, message := range feed {
		if err := m.Apply([]byte(message)); err != nil {
			log.Print(err)
		}
	}
	orders, _ := m.View().StreamNamed("orders")
	fmt.Println(orders.Subject(), m.Current())
	// Output:
	// added orders
	// streams/1 true
}

func ExampleDecode() {
	e, err := consumer.Decode([]byte(feed[2]))
	if err != nil {
		log.Fatal(err)
	}
	if r, ok := e.Record.(consumer.StreamCreated); ok {
		fmt.Println(r.Name, r.Timestamp.Time())
	}
	// Output: orders 2026-01-01 00:00:00 +0000 UTC
}
