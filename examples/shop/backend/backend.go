// Package backend is the example shop's own system: orders, parcels, refunds and tickets, kept in one JSON file. It shows
// what a tool's server owes skillbus: trust only the Skillbus-User header, honour Idempotency-Key, and refuse with a 4xx.
package backend

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"net/http"
	"os"
	"slices"
	"sync"

	"github.com/google/renameio/v2"
)

// Shop serves the back end's HTTP API.
type Shop struct {
	http.Handler
	file string

	mu       sync.Mutex
	accounts map[string]*account
}

// Open reads the shop from a file, which need not exist yet.
func Open(file string) (*Shop, error) {
	mux := http.NewServeMux()
	s := &Shop{Handler: mux, file: file, accounts: map[string]*account{}}
	data, err := os.ReadFile(file)
	if err == nil {
		err = json.Unmarshal(data, &s.accounts)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("read the shop from %s: %w", file, err)
	}
	for pattern, act := range map[string]action{
		"GET /products": searchProducts, "GET /orders/{id}": getOrder, "GET /orders/{id}/parcel": getParcel,
		"POST /orders": placeOrder, "POST /refunds": refundOrder, "POST /tickets": openTicket,
	} {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			answer, err := s.serve(act, r)
			if refused := (refusal{status: http.StatusInternalServerError}); errors.As(err, &refused) || err != nil {
				http.Error(w, err.Error(), refused.status)
				return
			}
			w.Header().Set("Content-Type", "application/json")
			_, _ = w.Write(answer) // a caller that has gone asks again with the same key
		})
	}
	return s, nil
}

type action func(*account, *http.Request) (any, error)

type refusal struct {
	status int
	reason string
}

func (r refusal) Error() string { return r.reason }

func readBody(r *http.Request, target any) error {
	if err := json.NewDecoder(io.LimitReader(r.Body, 64<<10)).Decode(target); err != nil {
		return refusal{http.StatusBadRequest, err.Error()}
	}
	return nil
}

func (s *Shop) serve(act action, r *http.Request) (json.RawMessage, error) {
	user, key := r.Header.Get("Skillbus-User"), r.Header.Get("Idempotency-Key")
	if user == "" || key == "" && r.Method != http.MethodGet {
		return nil, refusal{http.StatusBadRequest, "send Skillbus-User, and with a write Idempotency-Key"}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	before := s.accounts[user]
	if before == nil {
		before = newAccount()
		s.accounts[user] = before
	}
	if answer, repeated := before.Answers[key]; repeated {
		return answer, nil
	}
	// The action works on a copy, so that a write which is not saved leaves no trace.
	after := &account{slices.Clone(before.Orders), slices.Clone(before.Refunds), slices.Clone(before.Tickets), map[string]json.RawMessage{}}
	result, err := act(after, r)
	if err != nil {
		return nil, err
	}
	answer, err := json.Marshal(result)
	if err != nil || r.Method == http.MethodGet {
		return answer, err
	}
	maps.Copy(after.Answers, before.Answers)
	after.Answers[key], s.accounts[user] = answer, after
	if err = s.save(); err != nil {
		s.accounts[user] = before
	}
	return answer, err
}

func (s *Shop) save() error {
	data, err := json.Marshal(s.accounts)
	if err != nil {
		return err
	}
	return renameio.WriteFile(s.file, data, 0o600)
}

// Refunds returns what a customer has been paid back.
func (s *Shop) Refunds(user string) []Refund {
	s.mu.Lock()
	defer s.mu.Unlock()
	if a := s.accounts[user]; a != nil {
		return slices.Clone(a.Refunds)
	}
	return nil
}
