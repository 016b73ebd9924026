package access

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"skillbus/internal/bus"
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
		if err := k.spend(ctx, ticket); err != nil {
			return "", err
		}
	}
	return k.grant(ctx, forPass, PassLife)
}

// SignOut ends a pass, on every gateway. Any other secret has nothing to end.
func (k *Keyring) SignOut(ctx context.Context, secret string) error {
	pass, err := k.verify(ctx, secret)
	if err == nil && pass.isFor(forPass) {
		err = k.spend(ctx, pass)
	}
	if errors.Is(err, ErrDenied) {
		return nil
	}
	return err
}

// Spent marks a ticket or a pass as ended, until it would have expired.
type Spent struct {
	Format int `json:"format"`
}

// spend returns ErrDenied to all but the first.
func (k *Keyring) spend(ctx context.Context, granted claims) error {
	const clockSkew = time.Hour
	err := k.bus.Store(ctx, granted.spentSubject(), Spent{events.Format}, 0, time.Until(granted.ExpiresAt.Time)+clockSkew)
	if errors.Is(err, bus.ErrConflict) {
		return ErrDenied
	}
	return err
}

func (k *Keyring) passHolder(ctx context.Context, pass claims) (Caller, error) {
	if spent, err := k.bus.Last(ctx, bus.Desk, pass.spentSubject()); err != nil || spent != nil {
		return Caller{}, cmp.Or(err, ErrDenied)
	}
	return Caller{Admin: true}, nil
}

func (c *claims) spentSubject() string {
	return "desk.spent." + bus.Nobody + "." + bus.Nobody + "." + c.ID
}

func (k *Keyring) grant(ctx context.Context, audience string, life time.Duration) (string, error) {
	return k.sign(ctx, claims{RegisteredClaims: jwt.RegisteredClaims{
		ID: rand.Text()[:16], Audience: []string{audience}, ExpiresAt: jwt.NewNumericDate(time.Now().Add(life)),
	}})
}

func (c *claims) isFor(audience string) bool {
	return len(c.Audience) == 1 && c.Audience[0] == audience
}
