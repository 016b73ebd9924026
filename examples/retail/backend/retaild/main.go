// Retaild serves the retail example's back end, for "skillbus serve examples/retail".
package main

import (
	"flag"
	"log"
	"net/http"
	"os"
	"time"

	"skillbus/examples/retail/backend"
)

func main() {
	address := flag.String("http", "127.0.0.1:8091", "the address to listen on")
	dir := flag.String("db", "examples/retail/data", "the folder of users.json, products.json and orders.json")
	flag.Parse()
	store, err := backend.Open(os.DirFS(*dir))
	if err != nil {
		log.Fatal(err)
	}
	log.Printf("set RETAIL_URL=http://%s", *address)
	server := &http.Server{Addr: *address, Handler: store, ReadHeaderTimeout: 10 * time.Second}
	log.Fatal(server.ListenAndServe())
}
