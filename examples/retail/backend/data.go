package backend

import (
	"encoding/json"
	"fmt"
	"io/fs"
)

// Address is where an order goes, or where a customer lives.
type Address struct {
	Address1 string `json:"address1"`
	Address2 string `json:"address2"`
	City     string `json:"city"`
	State    string `json:"state"`
	Country  string `json:"country"`
	Zip      string `json:"zip"`
}

// User is a customer.
type User struct {
	Name struct {
		First string `json:"first_name"`
		Last  string `json:"last_name"`
	} `json:"name"`
	Address Address            `json:"address"`
	Email   string             `json:"email"`
	Methods map[string]*Method `json:"payment_methods"`
	Orders  []string           `json:"orders"`
}

// Method is a way to pay. Only a gift card has a balance.
type Method struct {
	Source   string   `json:"source"`
	Brand    string   `json:"brand,omitempty"`
	LastFour string   `json:"last_four,omitempty"`
	Balance  *float64 `json:"balance,omitempty"`
}

// Product is a kind of thing, and Variants are its items by id.
type Product struct {
	Name     string             `json:"name"`
	ID       string             `json:"product_id"`
	Variants map[string]Variant `json:"variants"`
}

// Variant is one item of a product.
type Variant struct {
	ID        string            `json:"item_id"`
	Options   map[string]string `json:"options"`
	Available bool              `json:"available"`
	Price     float64           `json:"price"`
}

// Order is a purchase. The fields after Payments record what was asked of it later.
type Order struct {
	ID           string          `json:"order_id"`
	UserID       string          `json:"user_id"`
	Address      Address         `json:"address"`
	Items        []Item          `json:"items"`
	Fulfillments json.RawMessage `json:"fulfillments,omitempty"`
	Status       string          `json:"status"`
	Payments     []Payment       `json:"payment_history"`

	CancelReason   string   `json:"cancel_reason,omitempty"`
	Returned       []string `json:"return_items,omitempty"`
	ReturnMethod   string   `json:"return_payment_method_id,omitempty"`
	Exchanged      []string `json:"exchange_items,omitempty"`
	ExchangedFor   []string `json:"exchange_new_items,omitempty"`
	ExchangeMethod string   `json:"exchange_payment_method_id,omitempty"`
	Difference     float64  `json:"exchange_price_difference,omitempty"`
}

// Item is one line of an order.
type Item struct {
	Name      string            `json:"name"`
	ProductID string            `json:"product_id"`
	ID        string            `json:"item_id"`
	Price     float64           `json:"price"`
	Options   map[string]string `json:"options"`
}

// Payment is a "payment" or a "refund".
type Payment struct {
	Type   string  `json:"transaction_type"`
	Amount float64 `json:"amount"`
	Method string  `json:"payment_method_id"`
}

// Open reads users.json, products.json and orders.json. Changes are kept in memory only.
func Open(files fs.FS) (*Store, error) {
	s := &Store{answers: map[string][]byte{}}
	for name, table := range map[string]any{"users.json": &s.users, "products.json": &s.products, "orders.json": &s.orders} {
		data, err := fs.ReadFile(files, name)
		if err == nil {
			err = json.Unmarshal(data, table)
		}
		if err != nil {
			return nil, fmt.Errorf("read the store's %s: %w", name, err)
		}
	}
	return s, nil
}
