package access

import (
	"cmp"
	"context"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"skillbus/pkg/events"
)

// saltEntry is the one entry of KEYS that is no key.
const saltEntry = "salt"

type claims struct {
	jwt.RegisteredClaims
	Agent string `json:"agent,omitempty"`
	Key   string `json:"key,omitempty"`
}

// Issue makes a token for one user of one agent.
func (k *Keyring) Issue(ctx context.Context, by Caller, agent, user string, expires time.Time) (string, error) {
	return k.sign(ctx, claims{jwt.RegisteredClaims{Subject: user, ExpiresAt: jwt.NewNumericDate(expires)}, agent, by.Key})
}

func (k *Keyring) sign(ctx context.Context, granted claims) (string, error) {
	secret, err := k.signingKey(ctx)
	if err != nil {
		return "", err
	}
	return jwt.NewWithClaims(jwt.SigningMethodHS256, granted).SignedString(secret)
}

func (k *Keyring) verify(ctx context.Context, token string) (granted claims, _ error) {
	var brokerErr error
	_, err := jwt.ParseWithClaims(token, &granted, func(*jwt.Token) (secret any, _ error) {
		secret, brokerErr = k.signingKey(ctx)
		return secret, brokerErr
	}, jwt.WithValidMethods([]string{"HS256"}), jwt.WithExpirationRequired())
	if err != nil {
		return claims{}, cmp.Or(brokerErr, ErrDenied)
	}
	return granted, nil
}

func (k *Keyring) tokenHolder(ctx context.Context, token string) (Caller, error) {
	granted, err := k.verify(ctx, token)
	switch {
	case err != nil:
		return Caller{}, err
	case k.admin != "" && granted.isFor(forPass):
		return k.passHolder(ctx, granted)
	case granted.Subject == "":
		return Caller{}, ErrDenied
	case granted.Key != "":
		if _, err := k.live(ctx, granted.Key); err != nil {
			return Caller{}, err
		}
	}
	return Caller{Key: granted.Key, Agent: granted.Agent, User: granted.Subject}, nil
}

// signingKey needs both the admin key and a stored salt. So a token is no help in guessing a weak admin key, and a
// backup of the broker is no help in forging a token.
func (k *Keyring) signingKey(ctx context.Context) ([]byte, error) {
	if known := k.signing.Load(); known != nil {
		return *known, nil
	}
	var salt []byte
	_, err := k.keys.Update(ctx, saltEntry, func(entry *Key) (first bool) {
		if first = entry.Hash == nil; first {
			*entry = Key{Format: events.Format, Hash: digest(rand.Text())}
		}
		salt = entry.Hash
		return first
	})
	if err != nil {
		return nil, err
	}
	secret, err := hkdf.Key(sha256.New, []byte(k.admin), salt, "skillbus user tokens", sha256.Size)
	if err == nil {
		k.signing.Store(&secret)
	}
	return secret, err
}
