package backend

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
)

// change is a request to change one of a customer's own orders.
type change struct {
	*arguments
	store *Store
	user  *User
	order *Order
}

// onOrder makes a tool that acts only on an order of that status, and answers with the order.
func onOrder(status string, act func(change) error) tool {
	return func(s *Store, a *arguments) (any, error) {
		order, err := s.order(a)
		if err != nil {
			return nil, err
		} else if order.Status != status {
			return nil, fmt.Errorf("the order is %q, not %q", order.Status, status)
		}
		user, err := lookUp(s.users, "user", a.UserID)
		if err != nil {
			return nil, err
		}
		return order, act(change{a, s, user, order})
	}
}

func cents(amount float64) float64 { return math.Round(amount*100) / 100 }

// paid returns what each method has paid, less its refunds.
func (o *Order) paid() map[string]float64 {
	net := map[string]float64{}
	for _, p := range o.Payments {
		if p.Type == "refund" {
			p.Amount = -p.Amount
		}
		net[p.Method] = cents(net[p.Method] + p.Amount)
	}
	maps.DeleteFunc(net, func(_ string, amount float64) bool { return amount <= 0 })
	return net
}

// afford checks that the chosen method is the customer's, and can pay an amount.
func (c change) afford(amount float64) error {
	method, err := lookUp(c.user.Methods, "payment method", c.Method)
	if err == nil && method.Balance != nil && *method.Balance < amount {
		return fmt.Errorf("the gift card holds %.2f, and %.2f is needed", *method.Balance, amount)
	}
	return err
}

// charge takes an amount from a method, or refunds a negative one.
func (c change) charge(id string, amount float64) {
	if amount > 0 {
		c.order.Payments = append(c.order.Payments, Payment{"payment", amount, id})
	} else if amount < 0 {
		c.order.Payments = append(c.order.Payments, Payment{"refund", -amount, id})
	}
	if method := c.user.Methods[id]; method != nil && method.Balance != nil {
		*method.Balance = cents(*method.Balance - amount)
	}
}

func (c change) refund(paid map[string]float64) {
	for _, id := range slices.Sorted(maps.Keys(paid)) {
		c.charge(id, -paid[id])
	}
}

func cancel(c change) error {
	if c.Reason != "no longer needed" && c.Reason != "ordered by mistake" {
		return errors.New(`the reason must be "no longer needed" or "ordered by mistake"`)
	}
	c.refund(c.order.paid())
	c.order.Status, c.order.CancelReason = "cancelled", c.Reason
	return nil
}

func readdress(c change) error {
	c.order.Address = c.Address
	return nil
}

func repay(c change) error {
	paid, total := c.order.paid(), 0.0
	for _, amount := range paid {
		total = cents(total + amount)
	}
	if paid[c.Method] > 0 {
		return errors.New("the order is already paid with that method")
	} else if err := c.afford(total); err != nil {
		return err
	}
	c.charge(c.Method, total)
	c.refund(paid)
	return nil
}

// lines finds the order's line for each item. An item that was bought twice may be named twice.
func (c change) lines() (lines []int, _ error) {
	if len(c.Items) == 0 {
		return nil, errors.New("name at least one item")
	}
	left := slices.Clone(c.order.Items)
	for _, id := range c.Items {
		i := slices.IndexFunc(left, func(item Item) bool { return item.ID == id })
		if i < 0 || id == "" {
			return nil, fmt.Errorf("item %s is not in the order, or not that many times", id)
		}
		left[i].ID, lines = "", append(lines, i)
	}
	return lines, nil
}

// swapped returns the order's items with the new ones in place, and the difference in price, which the method can pay.
func (c change) swapped() (items []Item, difference float64, _ error) {
	lines, err := c.lines()
	if err != nil {
		return nil, 0, err
	} else if len(c.NewItems) != len(lines) {
		return nil, 0, errors.New("give one new item for each old one")
	}
	items = slices.Clone(c.order.Items)
	for i, line := range lines {
		item := &items[line]
		product, err := lookUp(c.store.products, "product", item.ProductID)
		if err != nil {
			return nil, 0, err
		}
		variant := product.Variants[c.NewItems[i]]
		if !variant.Available {
			return nil, 0, fmt.Errorf("%s is not an available item of the product %s", c.NewItems[i], item.Name)
		}
		difference = cents(difference + variant.Price - item.Price)
		item.ID, item.Price, item.Options = c.NewItems[i], variant.Price, variant.Options
	}
	return items, difference, c.afford(difference)
}

func swapItems(c change) error {
	items, difference, err := c.swapped()
	if err == nil {
		c.charge(c.Method, difference)
		c.order.Status, c.order.Items = "pending (items modified)", items
	}
	return err
}

func exchangeItems(c change) error {
	_, difference, err := c.swapped()
	if o := c.order; err == nil {
		o.Status, o.Exchanged, o.ExchangedFor, o.ExchangeMethod, o.Difference = "exchange requested", c.Items, c.NewItems, c.Method, difference
	}
	return err
}

func returnItems(c change) error {
	if _, err := c.lines(); err != nil {
		return err
	} else if err := c.afford(0); err != nil {
		return err
	}
	if c.user.Methods[c.Method].Source != "gift_card" && c.order.paid()[c.Method] == 0 {
		return errors.New("a refund goes to the method that paid, or to a gift card")
	}
	c.order.Status, c.order.Returned, c.order.ReturnMethod = "return requested", c.Items, c.Method
	return nil
}
