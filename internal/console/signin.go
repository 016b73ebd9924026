package console

import (
	"context"
	"errors"
	"net/http"

	"skillbus/internal/access"
	"skillbus/internal/gateway"
)

// Link is an address that signs a browser in once. A fragment is sent to no server, so the ticket reaches no access log.
func Link(ctx context.Context, site string, keyring *access.Keyring) (string, error) {
	ticket, err := keyring.Ticket(ctx)
	return site + "/#ticket=" + ticket, err
}

type credential struct {
	Secret string `json:"secret"`
}

func (c *console) signIn(w http.ResponseWriter, r *http.Request) error {
	var body credential
	if err := gateway.Read(w, r, &body); err != nil {
		return err
	}
	pass, err := c.keyring.SignIn(r.Context(), body.Secret)
	if errors.Is(err, access.ErrDenied) {
		return gateway.Refuse(http.StatusUnauthorized, "unauthorized", "that is neither the admin key nor a fresh link")
	} else if err != nil {
		return err
	}
	return gateway.JSON(w, map[string]string{"pass": pass})
}

func (c *console) signOut(w http.ResponseWriter, r *http.Request) error {
	var body credential
	if err := gateway.Read(w, r, &body); err != nil {
		return err
	}
	if err := c.keyring.SignOut(r.Context(), body.Secret); err != nil {
		return err
	}
	w.WriteHeader(http.StatusNoContent)
	return nil
}
