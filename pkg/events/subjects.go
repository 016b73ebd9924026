package events

import (
	"fmt"
	"net/url"
	"regexp"
	"strings"
)

// MaxUserBytes limits a user's name, before it is encoded.
const MaxUserBytes = 256

var (
	agentName    = regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`)
	encodedToken = regexp.MustCompile(`^([A-Za-z0-9_-]|%[0-9A-Fa-f]{2})+$`)
)

// InSubject is where a user's turns are published.
func InSubject(agent, user string) string { return "chat.in." + agent + "." + EncodeToken(user) }

// OutSubject is where a user's replies arrive, by plain subscription.
func OutSubject(agent, user string) string { return "chat.out." + agent + "." + EncodeToken(user) }

// DeltaSubject is where the pieces of a streamed reply arrive.
func DeltaSubject(agent, user string) string { return "chat.delta." + agent + "." + EncodeToken(user) }

// ReplySubject holds a user's replies in the REPLIES stream.
func ReplySubject(agent, user string) string { return "reply." + agent + "." + EncodeToken(user) }

// CheckAgent says why name cannot be an agent's.
func CheckAgent(name string) error {
	if !agentName.MatchString(name) {
		return fmt.Errorf("%q cannot name an agent: use 1 to 64 of A-Z, a-z, 0-9, _ and -", name)
	}
	return nil
}

// EncodeToken makes text one token of a subject, by percent-encoding every byte outside A-Za-z0-9_-.
func EncodeToken(text string) string {
	var token strings.Builder
	for _, c := range []byte(text) {
		if c == '_' || c == '-' || '0' <= c && c <= '9' || 'A' <= c && c <= 'Z' || 'a' <= c && c <= 'z' {
			token.WriteByte(c)
		} else {
			fmt.Fprintf(&token, "%%%02X", c)
		}
	}
	return token.String()
}

// DecodeUser returns the user whom a subject's last token names.
func DecodeUser(token string) (string, error) {
	if !encodedToken.MatchString(token) {
		return "", fmt.Errorf("the user %q must be percent-encoded in the subject, as %q", token, EncodeToken(token))
	}
	user, err := url.PathUnescape(token)
	if len(user) > MaxUserBytes {
		return "", fmt.Errorf("the user's name has %d bytes, and the limit is %d", len(user), MaxUserBytes)
	}
	return user, err
}
