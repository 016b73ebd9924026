package model

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"

	"skillbus/internal/secret"

	"github.com/tidwall/gjson"
)

// A server that asks for a longer wait than this is treated as down.
const longestWait = time.Minute

var (
	// ErrOverflow says that the prompt does not fit the model's context.
	ErrOverflow = errors.New("the prompt is too long")
	// errDown marks what another attempt may cure.
	errDown = errors.New("the server is not answering properly")

	overflow = regexp.MustCompile(`(?i)context[ _](length|size|window)|prompt is too long|too many tokens|input (length|token count)|reduce the length`)
)

// refusal turns a server's error into ours.
func refusal(status int, body []byte) error {
	parsed := gjson.ParseBytes(body)
	message := cmp.Or(parsed.Get("error.message").String(), parsed.Get("message").String(), string(body))
	message = fmt.Sprintf("HTTP %d: %.400s", status, strings.TrimSpace(message))
	switch {
	case status == http.StatusRequestEntityTooLarge, status != http.StatusTooManyRequests && overflow.Match(body):
		return fmt.Errorf("%w: %s", ErrOverflow, message)
	case status == http.StatusTooManyRequests, status == http.StatusRequestTimeout, status == http.StatusOK, status >= 500:
		return fmt.Errorf("%w: %s", errDown, message)
	case status == http.StatusUnauthorized:
		return fmt.Errorf("%s (check OPENAI_API_KEY)", message)
	case status == http.StatusNotFound:
		return fmt.Errorf("%s (check SKILLBUS_MODEL, and that OPENAI_BASE_URL ends as the server expects, often in /v1)", message)
	}
	return errors.New(message)
}

func retryAfter(header http.Header) time.Duration {
	value := header.Get("Retry-After")
	if seconds, err := strconv.ParseFloat(value, 64); err == nil {
		return time.Duration(seconds * float64(time.Second))
	}
	if when, err := http.ParseTime(value); err == nil {
		return time.Until(when)
	}
	return 0
}

// redacted hides the key from an error's text, since some servers quote it back.
type redacted struct {
	error
	key string
}

func (r redacted) Unwrap() error { return r.error }

func (r redacted) Error() string { return hideKey(r.error.Error(), r.key) }

func hideKey(text, key string) string {
	if len(key) < 4 { // a placeholder for a server that wants no key
		return text
	}
	return secret.Hide(text, key, "${OPENAI_API_KEY}")
}
