package access

import (
	"context"
	"crypto/rand"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"skillbus/pkg/events"
)

// A ticket is what a sign-in link carries, and a pass is what a browser keeps in place of the admin key.
const (
	TicketLife = 15 * time.Minute
	PassLife   = 12 * time.Hour

	forTicket = "console-ticket"
	forPass   = "console"
)

// Ticket returns a secret that SignIn takes once. It opens nothing else.
func (k *Keyring) Ticket(ctx context.Context) (string, error) {
	return k.grant(ctx, forTicket, TicketLife)
}

// SignIn trades the admin key, or a ticket, for a pass that has the admin's rights over HTTP. A pass cannot renew itself.
func (k *Keyring) SignIn(ctx context.Context, secret string) (pass string, _ error) {
	if !k.isAdmin(secret) {
		ticket, err := k.verify(ctx, secret)
		if err != nil {
			return "", err
		} else if !ticket.isFor(forTicket) {
			return "", ErrDenied
		}
		unused, err := k.keys.Update(ctx, "ticket-"+ticket.ID, func(entry *Key) bool {
			used := entry.Revoked
			*entry = Key{Format: events.Format, Revoked: true}
			return !used
		})
		if err != nil {
			return "", err
		} else if !unused {
			return "", ErrDenied
		}
	}
	return k.grant(ctx, forPass, PassLife)
}

func (k *Keyring) grant(ctx context.Context, audience string, life time.Duration) (string, error) {
	return k.sign(ctx, claims{RegisteredClaims: jwt.RegisteredClaims{
		ID: rand.Text()[:16], Audience: []string{audience}, ExpiresAt: jwt.NewNumericDate(time.Now().Add(life)),
	}})
}

func (c *claims) isFor(audience string) bool {
	return len(c.Audience) == 1 && c.Audience[0] == audience
}
