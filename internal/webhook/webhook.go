// Package webhook tells an agent's owners of what needs them. A notice waits in a stream until their server has taken it.
package webhook

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"skillbus/internal/bus"
	"skillbus/internal/skill"
	"skillbus/pkg/events"
)

const postTime = 15 * time.Second

var client = &http.Client{Timeout: postTime, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

// Notice is one event. Its JSON is the request's body.
type Notice struct {
	Format int `json:"format"`
	// ID is the same in every delivery of the notice, and in the header webhook-id.
	ID        string          `json:"id"`
	Type      string          `json:"type"`
	Timestamp time.Time       `json:"timestamp"`
	Agent     string          `json:"agent"`
	Data      json.RawMessage `json:"data"`
}

// Enqueue stores a notice, unless one with its id is waiting. The user is "" for a notice about none.
func Enqueue(ctx context.Context, b *bus.Bus, agent, user, id, kind string, data any) error {
	encoded, err := bus.Encode(data)
	if err != nil {
		return err
	}
	subject := fmt.Sprintf("hook.%s.%s.%s", agent, cmp.Or(events.EncodeToken(user), bus.Nobody), events.EncodeToken(id))
	message, err := b.Pack(ctx, subject, Notice{events.Format, id, kind, time.Now().UTC(), agent, encoded})
	if err == nil {
		_, err = b.Append(ctx, message, 0)
	}
	if errors.Is(err, bus.ErrConflict) {
		return nil
	}
	return err
}

// Post delivers a notice. Its errors never hold the address, which may be a secret.
func Post(ctx context.Context, to *skill.Webhook, environment map[string]string, notice *Notice) error {
	var unset error
	expand := func(text string) string {
		return skill.EnvReference.ReplaceAllStringFunc(text, func(reference string) string {
			value := environment[reference[2:len(reference)-1]]
			if value == "" {
				unset = fmt.Errorf("the webhook needs %s in the executor's environment", reference)
			}
			return value
		})
	}
	url, secret := expand(to.URL), expand(to.Secret)
	body, err := bus.Encode(notice)
	if err = errors.Join(unset, err); err != nil {
		return err
	}
	now := time.Now()
	signature, err := sign(secret, notice.ID, now, body)
	if err != nil {
		return fmt.Errorf("the webhook's secret %s is not base64 after its whsec_", to.Secret)
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(body))
	if err != nil {
		return fmt.Errorf("the webhook's url %s does not expand to a valid URL", to.URL)
	}
	request.Header = http.Header{
		"Content-Type": {"application/json"}, "Webhook-Id": {notice.ID},
		"Webhook-Timestamp": {strconv.FormatInt(now.Unix(), 10)}, "Webhook-Signature": {signature},
	}
	response, err := client.Do(request)
	if err != nil {
		return fmt.Errorf("the webhook at %s did not answer", to.URL)
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		return fmt.Errorf("the webhook at %s answered %d", to.URL, response.StatusCode)
	}
	return nil
}

func sign(secret, id string, at time.Time, body []byte) (string, error) {
	signer, err := standardwebhooks.NewWebhookRaw([]byte(secret))
	if strings.HasPrefix(secret, "whsec_") {
		signer, err = standardwebhooks.NewWebhook(secret)
	}
	if err != nil {
		return "", err
	}
	return signer.Sign(id, at, body)
}
