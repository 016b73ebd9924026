// Shopd serves the example shop's back end, for "skillbus serve examples/shop".
package main

import (
	"flag"
	"log"
	"net/http"
	"time"

	"skillbus/examples/shop/backend"
)

func main() {
	address := flag.String("http", "127.0.0.1:8090", "the address to listen on")
	file := flag.String("file", "shop.json", "where to keep orders and refunds")
	flag.Parse()
	shop, err := backend.Open(*file)
	if err != nil {
		log.Fatal(err)
	}
	log.Printf("set SHOP_URL=http://%s", *address)
	log.Fatal((&http.Server{Addr: *address, Handler: shop, ReadHeaderTimeout: 10 * time.Second}).ListenAndServe())
}
