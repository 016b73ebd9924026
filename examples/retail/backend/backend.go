// Package backend is the retail example's store: each tool is POST /NAME, with its arguments as JSON. It trusts the
// user_id that skillbus binds, so it must be reachable only by the workers.
package backend

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"sync"

	"github.com/expr-lang/expr"
)

// Store serves the tools.
type Store struct {
	mu       sync.Mutex
	users    map[string]*User
	products map[string]*Product
	orders   map[string]*Order
	// answers holds each change's answer by its idempotency key.
	answers map[string][]byte
}

// arguments holds those of any tool.
type arguments struct {
	Address
	UserID     string   `json:"user_id"`
	Email      string   `json:"email"`
	FirstName  string   `json:"first_name"`
	LastName   string   `json:"last_name"`
	OrderID    string   `json:"order_id"`
	ProductID  string   `json:"product_id"`
	Items      []string `json:"item_ids"`
	NewItems   []string `json:"new_item_ids"`
	Method     string   `json:"payment_method_id"`
	Reason     string   `json:"reason"`
	Expression string   `json:"expression"`
}

// A tool checks all that it must before it changes anything. Its error is a refusal.
type tool func(*Store, *arguments) (any, error)

var (
	errNotFound = errors.New("not found")
	arithmetic  = regexp.MustCompile(`^[\d\s.+*/()-]{1,1000}$`)

	reads = map[string]tool{
		"find_user_id_by_email": func(s *Store, a *arguments) (any, error) {
			return s.find(func(u *User) bool { return strings.EqualFold(u.Email, a.Email) })
		},
		"find_user_id_by_name_zip": func(s *Store, a *arguments) (any, error) {
			return s.find(func(u *User) bool {
				return strings.EqualFold(u.Name.First, a.FirstName) && strings.EqualFold(u.Name.Last, a.LastName) && u.Address.Zip == a.Zip
			})
		},
		"get_user_details":         func(s *Store, a *arguments) (any, error) { return lookUp(s.users, "user", a.UserID) },
		"get_order_details":        func(s *Store, a *arguments) (any, error) { return s.order(a) },
		"get_product_details":      func(s *Store, a *arguments) (any, error) { return lookUp(s.products, "product", a.ProductID) },
		"list_all_product_types":   (*Store).listProducts,
		"calculate":                calculate,
		"think":                    acknowledge,
		"transfer_to_human_agents": acknowledge,
	}
	writes = map[string]tool{
		"modify_user_address":            (*Store).moveUser,
		"cancel_pending_order":           onOrder("pending", cancel),
		"modify_pending_order_address":   onOrder("pending", readdress),
		"modify_pending_order_payment":   onOrder("pending", repay),
		"modify_pending_order_items":     onOrder("pending", swapItems),
		"return_delivered_order_items":   onOrder("delivered", returnItems),
		"exchange_delivered_order_items": onOrder("delivered", exchangeItems),
	}
)

func (s *Store) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	answer, err := s.serve(r)
	switch {
	case errors.Is(err, errNotFound):
		http.Error(w, err.Error(), http.StatusNotFound)
	case err != nil:
		http.Error(w, err.Error(), http.StatusUnprocessableEntity)
	default:
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write(answer) // a caller that has gone asks again with the same key
	}
}

func (s *Store) serve(r *http.Request) ([]byte, error) {
	name, key := strings.TrimPrefix(r.URL.Path, "/"), r.Header.Get("Idempotency-Key")
	act, isWrite := writes[name]
	if !isWrite {
		act = reads[name]
	}
	if act == nil || r.Method != http.MethodPost {
		return nil, fmt.Errorf("tool %w", errNotFound)
	} else if isWrite && key == "" {
		return nil, errors.New("a change needs an Idempotency-Key")
	}
	var a arguments
	if err := json.NewDecoder(io.LimitReader(r.Body, 64<<10)).Decode(&a); err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if answer, repeated := s.answers[key]; repeated && isWrite {
		return answer, nil
	}
	result, err := act(s, &a)
	if err != nil {
		return nil, err
	}
	answer, err := json.Marshal(result)
	if isWrite {
		s.answers[key] = answer
	}
	return answer, err
}

func lookUp[T any](table map[string]*T, what, id string) (*T, error) {
	if row := table[id]; row != nil {
		return row, nil
	}
	return nil, fmt.Errorf("%s %w", what, errNotFound)
}

func (s *Store) find(matches func(*User) bool) (found string, _ error) {
	for id, user := range s.users {
		if !matches(user) {
			continue
		} else if found != "" {
			return "", errors.New("several customers match; identify them another way")
		}
		found = id
	}
	_, err := lookUp(s.users, "user", found)
	return found, err
}

// order answers alike for an order that does not exist and one that is somebody else's.
func (s *Store) order(a *arguments) (*Order, error) {
	if order := s.orders[a.OrderID]; order != nil && order.UserID == a.UserID {
		return order, nil
	}
	return nil, fmt.Errorf("order %w for this customer", errNotFound)
}

func (s *Store) listProducts(*arguments) (any, error) {
	ids := map[string]string{}
	for id, product := range s.products {
		ids[product.Name] = id
	}
	return ids, nil
}

func (s *Store) moveUser(a *arguments) (any, error) {
	user, err := lookUp(s.users, "user", a.UserID)
	if err == nil {
		user.Address = a.Address
	}
	return user, err
}

func acknowledge(*Store, *arguments) (any, error) { return "ok", nil }

func calculate(_ *Store, a *arguments) (any, error) {
	if !arithmetic.MatchString(a.Expression) || strings.Contains(a.Expression, "..") {
		return nil, errors.New("use only numbers, + - * / and parentheses")
	}
	program, err := expr.Compile(a.Expression, expr.AsFloat64())
	if err != nil {
		return nil, err
	}
	value, err := expr.Run(program, nil)
	number, _ := value.(float64)
	return cents(number), err
}
