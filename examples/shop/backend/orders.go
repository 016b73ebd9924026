package backend

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"time"
)

// account is all that the shop keeps about one customer.
type account struct {
	Orders  []Order  `json:"orders"`
	Refunds []Refund `json:"refunds,omitempty"`
	Tickets []Ticket `json:"tickets,omitempty"`
	// Answers holds the answer to each write, by its idempotency key.
	Answers map[string]json.RawMessage `json:"answers,omitempty"`
}

// Order is a purchase.
type Order struct {
	ID         string  `json:"id"`
	Placed     string  `json:"placed"`
	Status     string  `json:"status"`
	StatusText Text    `json:"status_text"`
	Items      []Item  `json:"items"`
	Total      float64 `json:"total"`
	Parcel     Parcel  `json:"parcel,omitzero"`
}

// Item is a line of an order.
type Item struct {
	SKU      string `json:"sku"`
	Name     Text   `json:"name"`
	Quantity int    `json:"quantity"`
}

// Parcel is an order on its way.
type Parcel struct {
	Status         string `json:"status"`
	Carrier        Text   `json:"carrier,omitzero"`
	TrackingNumber string `json:"tracking_number,omitempty"`
	Location       Text   `json:"location,omitzero"`
	Arrives        string `json:"arrives"`
}

// Refund is money paid back.
type Refund struct {
	ID      string  `json:"id"`
	OrderID string  `json:"order_id"`
	Amount  float64 `json:"amount"`
}

// Ticket is a repair or an exchange.
type Ticket struct {
	ID      string `json:"id"`
	OrderID string `json:"order_id"`
	Remedy  string `json:"remedy"`
	Fault   string `json:"fault"`
}

var statusTexts = map[string]Text{
	"packing": {"being packed", "正在打包"}, "shipped": {"on its way", "正在运输中"},
	"delivered": {"delivered", "已签收"}, "refunded": {"already refunded", "已经退款"},
}

func day(offset int) string { return time.Now().AddDate(0, 0, offset).Format(time.DateOnly) }

// newAccount gives a new customer three orders to ask about.
func newAccount() *account {
	a, carrier := &account{}, Text{"Swift Post", "迅达快递"}
	a.add(-9, Parcel{"delivered", carrier, "SP7730415", Text{}, day(-6)}, Item{SKU: "KETTLE-L", Quantity: 1})
	a.add(-2, Parcel{"shipped", carrier, "SP7731268", Text{"Hangzhou", "杭州"}, day(1)}, Item{SKU: "HEADPHONES-PRO", Quantity: 1}, Item{SKU: "EARBUDS-LITE", Quantity: 2})
	a.add(0, Parcel{Status: "packing", Arrives: day(3)}, Item{SKU: "KEYBOARD-75", Quantity: 1})
	return a
}

func (a *account) add(placed int, parcel Parcel, items ...Item) Order {
	order := Order{ID: strconv.Itoa(1001 + len(a.Orders)), Placed: day(placed), Status: parcel.Status, StatusText: statusTexts[parcel.Status], Items: items, Parcel: parcel}
	for i := range items {
		p, _ := product(items[i].SKU) // callers have checked it
		items[i].Name = p.Name
		order.Total += p.Price * float64(items[i].Quantity)
	}
	a.Orders = append(a.Orders, order)
	return order
}

func (a *account) order(id string) (*Order, error) {
	if i := slices.IndexFunc(a.Orders, func(o Order) bool { return o.ID == id }); i >= 0 {
		return &a.Orders[i], nil
	}
	return nil, refusal{http.StatusNotFound, "there is no such order in this account"}
}

func getOrder(a *account, r *http.Request) (any, error) {
	order, err := a.order(r.PathValue("id"))
	if err != nil {
		return nil, err
	}
	shown := *order
	shown.Parcel = Parcel{}
	return shown, nil
}

func getParcel(a *account, r *http.Request) (any, error) {
	order, err := a.order(r.PathValue("id"))
	if err != nil {
		return nil, err
	}
	return order.Parcel, nil
}

func placeOrder(a *account, r *http.Request) (any, error) {
	var wanted struct {
		Item
		Price float64 `json:"price"`
	}
	if err := readBody(r, &wanted); err != nil {
		return nil, err
	}
	switch p, sold := product(wanted.SKU); {
	case !sold:
		return nil, refusal{http.StatusNotFound, "there is no such product"}
	case !p.Stock || wanted.Quantity < 1:
		return nil, refusal{http.StatusConflict, "that quantity is not in stock"}
	case p.Price != wanted.Price:
		return nil, refusal{http.StatusConflict, fmt.Sprintf("the price is %.2f", p.Price)}
	}
	return a.add(0, Parcel{Status: "packing", Arrives: day(3)}, wanted.Item), nil
}

func refundOrder(a *account, r *http.Request) (any, error) {
	var refund Refund
	if err := readBody(r, &refund); err != nil {
		return nil, err
	}
	order, err := a.order(refund.OrderID)
	if err != nil {
		return nil, err
	}
	if order.Status != "delivered" || refund.Amount != order.Total {
		return nil, refusal{http.StatusConflict, "only a delivered order can be refunded, and only in full"}
	}
	order.Status, order.StatusText, refund.ID = "refunded", statusTexts["refunded"], "R-"+order.ID
	a.Refunds = append(a.Refunds, refund)
	return refund, nil
}

func openTicket(a *account, r *http.Request) (any, error) {
	var ticket Ticket
	if err := readBody(r, &ticket); err != nil {
		return nil, err
	}
	if _, err := a.order(ticket.OrderID); err != nil {
		return nil, err
	}
	ticket.ID = fmt.Sprintf("T-%d", 501+len(a.Tickets))
	a.Tickets = append(a.Tickets, ticket)
	return ticket, nil
}
