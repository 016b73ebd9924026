// Package access says who is calling over HTTP: the admin, a key for one agent's chat, or a token for one user.
package access

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"strings"
	"sync/atomic"

	"skillbus/internal/bus"
)

// ErrDenied says that a credential is wrong, revoked or expired.
var ErrDenied = errors.New("the key or token is wrong, revoked or expired")

// Caller is the holder of a credential. The zero Caller may do nothing.
type Caller struct {
	Admin bool
	// Key is the id of the caller's key, or of the key that issued their token.
	Key string
	// Agent limits a key or a token, and User a token.
	Agent, User string
	// Rate is a key's limit, in requests a second.
	Rate float64
}

// MayChat reports whether the caller may speak as a user of an agent.
func (c Caller) MayChat(agent, user string) bool {
	return c.Admin || c.Agent != "" && c.Agent == agent && (c.User == "" || c.User == user)
}

// Keyring issues and checks credentials. All that it knows is in the broker, so every gateway agrees.
type Keyring struct {
	admin   string
	bus     *bus.Bus
	keys    *bus.Table[Key]
	signing atomic.Pointer[[]byte]
}

// NewKeyring opens the keys. With no admin key, nobody is the admin.
func NewKeyring(b *bus.Bus, adminKey string) *Keyring {
	return &Keyring{admin: adminKey, bus: b, keys: bus.NewTable[Key](b, bus.Keys)}
}

// Identify returns the holder of a credential, or ErrDenied.
func (k *Keyring) Identify(ctx context.Context, credential string) (Caller, error) {
	switch {
	case k.isAdmin(credential):
		return Caller{Admin: true}, nil
	case strings.HasPrefix(credential, keyPrefix):
		return k.keyHolder(ctx, credential)
	}
	return k.tokenHolder(ctx, credential)
}

func (k *Keyring) isAdmin(secret string) bool {
	return k.admin != "" && matches(secret, digest(k.admin))
}

func digest(secret string) []byte {
	sum := sha256.Sum256([]byte(secret))
	return sum[:]
}

func matches(secret string, hash []byte) bool {
	return subtle.ConstantTimeCompare(digest(secret), hash) == 1
}
