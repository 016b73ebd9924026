package client_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/nats-io/nats.go"

	"skillbus/pkg/client"
	"skillbus/pkg/events"
)

func ExampleClient_Ask() {
	conn, err := nats.Connect(os.Getenv("NATS_URL"))
	if err != nil {
		log.Fatal(err)
	}
	defer conn.Close()
	chat, err := client.New(conn)
	if err != nil {
		log.Print(err)
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	reply, err := chat.Ask(ctx, "shop", "ann", events.Turn{Text: "Where is order 1002?"})
	fmt.Println(reply.Text, err)
}
