package access

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"skillbus/internal/bus"
	"skillbus/pkg/events"
)

const keyPrefix = "sk-chat-"

var keyID = regexp.MustCompile(`^[a-z2-7]{10}$`)

// Key lets a back end chat with one agent, as any of its users. Only its hash is stored.
type Key struct {
	Format  int       `json:"format"`
	ID      string    `json:"id"`
	Agent   string    `json:"agent"`
	Name    string    `json:"name,omitempty"`
	Rate    float64   `json:"rate"`
	Hash    []byte    `json:"hash"`
	Created time.Time `json:"created"`
	Revoked bool      `json:"revoked,omitempty"`
}

// Create makes a key, and returns its secret, which cannot be had again.
func (k *Keyring) Create(ctx context.Context, agent, name string, rate float64) (id, secret string, err error) {
	if err := events.CheckAgent(agent); err != nil {
		return "", "", err
	}
	if !(rate > 0 && rate <= 1e9) {
		return "", "", fmt.Errorf("a key's rate must be a number of requests a second above 0, and not %v", rate)
	}
	id = strings.ToLower(rand.Text()[:10])
	secret = keyPrefix + id + "-" + rand.Text()
	_, err = k.keys.Update(ctx, id, func(key *Key) bool {
		*key = Key{Format: events.Format, ID: id, Agent: agent, Name: name, Rate: rate, Hash: digest(secret), Created: time.Now().UTC()}
		return true
	})
	return id, secret, err
}

// Revoke ends a key and the tokens that it issued. They are refused everywhere by the time that it returns.
func (k *Keyring) Revoke(ctx context.Context, id string) error {
	if keyID.MatchString(id) {
		found, err := k.keys.Update(ctx, id, func(key *Key) bool {
			key.Revoked = true
			return key.ID != ""
		})
		if found || err != nil {
			time.Sleep(bus.Staleness)
			return err
		}
	}
	return errors.New(`there is no key with that id; "skillbus keys" lists them`)
}

// List returns the keys that work, the oldest first.
func (k *Keyring) List(ctx context.Context) (keys []Key, _ error) {
	ids, err := k.keys.Keys(ctx)
	for _, id := range ids {
		key, _, err := k.keys.Get(ctx, id)
		if err != nil {
			return nil, err
		} else if key.ID != "" && !key.Revoked {
			keys = append(keys, key)
		}
	}
	slices.SortFunc(keys, func(a, b Key) int { return a.Created.Compare(b.Created) })
	return keys, err
}

func (k *Keyring) keyHolder(ctx context.Context, secret string) (Caller, error) {
	id, _, _ := strings.Cut(strings.TrimPrefix(secret, keyPrefix), "-")
	key, err := k.live(ctx, id)
	if err != nil {
		return Caller{}, err
	} else if !matches(secret, key.Hash) {
		return Caller{}, ErrDenied
	}
	return Caller{Key: id, Agent: key.Agent, Rate: key.Rate}, nil
}

func (k *Keyring) live(ctx context.Context, id string) (Key, error) {
	if !keyID.MatchString(id) {
		return Key{}, ErrDenied
	}
	key, err := k.keys.Recent(ctx, id)
	if err == nil && (key.ID == "" || key.Revoked) {
		k.keys.Forget(id) // made-up ids must not fill the cache
		return key, ErrDenied
	}
	return key, err
}
