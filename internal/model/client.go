// Package model talks to any OpenAI-compatible server.
package model

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"

	"skillbus/internal/breaker"
	"skillbus/internal/skill"
	"skillbus/pkg/events"
)

const maxResponseBytes = 16 << 20

// Config names the server, and the models for agents that name none.
type Config struct {
	BaseURL, APIKey                  string
	Main, Small, Fallback, Embedding string
}

// Client is safe for concurrent use.
type Client struct {
	config  Config
	http    *http.Client
	board   breaker.Board
	standIn StandIn
	gate    Gate
}

// New makes a client. With neither a URL nor a key, it is not Available.
func New(config Config, board breaker.Board) *Client {
	if config.APIKey != "" {
		config.BaseURL = cmp.Or(config.BaseURL, "https://api.openai.com/v1")
	}
	config.BaseURL = strings.TrimRight(config.BaseURL, "/")
	transport := &http.Transport{
		Proxy: http.ProxyFromEnvironment, ForceAttemptHTTP2: true, TLSHandshakeTimeout: 10 * time.Second,
		MaxIdleConnsPerHost: 4096, IdleConnTimeout: time.Minute, WriteBufferSize: 16 << 10,
	}
	return &Client{config: config, http: &http.Client{Transport: transport}, board: board}
}

// Available reports whether there is a server, or a stand-in, to ask.
func (c *Client) Available() bool { return c.config.BaseURL != "" || c.standIn != nil }

// Request is one call to a model.
type Request struct {
	Agent *skill.Agent
	// Limits gives the retries and the time-out.
	Limits skill.Limits
	// Purpose chooses between the main model and the small one.
	Purpose  events.Purpose
	Prefix   *events.Prefix
	Messages []events.Message
	// Schema, if set, asks for JSON of that shape.
	Schema json.RawMessage
	// Stream, if set, gets the text as it arrives.
	Stream Stream
}

// Stream receives an answer while it is generated.
type Stream interface {
	Write(text string)
	// Reset discards what was written, before another attempt.
	Reset()
}

// Response is a model's whole answer.
type Response struct {
	Model   string
	Message events.Message
	Usage   events.Usage
	// Cut says that the model ran out of tokens.
	Cut bool
	// Second says that the fallback model answered.
	Second bool
}

func (c *Client) modelsFor(request *Request) (name, fallback string) {
	models := request.Agent.Models
	// Local servers that hold one model accept any name.
	name = cmp.Or(models.Main, c.config.Main, "default")
	if request.Purpose != events.PurposeExecute {
		name = cmp.Or(models.Small, c.config.Small, name)
	}
	return name, cmp.Or(models.Fallback, c.config.Fallback, name)
}

// Complete asks the model, with retries, and then the fallback model. A prompt that is too long gives ErrOverflow.
func (c *Client) Complete(ctx context.Context, request *Request) (Response, error) {
	name, fallback := c.modelsFor(request)
	if fallback == name {
		return c.completeWith(ctx, name, request)
	}
	// The breaker only spares turns the wait for a model that is down, so a model with no fallback has none.
	guard := breaker.Breaker{Board: c.board, Source: "model " + name, Threshold: request.Limits.BreakerFailures, Pause: request.Limits.BreakerPause}
	if guard.Allow(ctx) {
		response, err := c.completeWith(ctx, name, request)
		guard.Report(ctx, !errors.Is(err, errDown))
		if err == nil || errors.Is(err, ErrOverflow) || ctx.Err() != nil {
			return response, err
		}
	}
	response, err := c.completeWith(ctx, fallback, request)
	response.Second = true
	return response, err
}

func (c *Client) completeWith(ctx context.Context, name string, request *Request) (Response, error) {
	response := Response{Model: name}
	body, err := encodeRequest(name, request)
	if err != nil {
		return response, err
	}
	err = c.post(ctx, "/chat/completions", body, request.Limits, func(contentType string, answer io.Reader) (err error) {
		if request.Stream != nil {
			request.Stream.Reset()
		}
		if strings.HasPrefix(contentType, "text/event-stream") {
			response, err = readStream(answer, request.Stream)
		} else {
			response, err = readWhole(answer)
		}
		response.Model = name
		return err
	})
	if err != nil {
		return response, fmt.Errorf("the model %q failed: %w", name, err)
	}
	return response, nil
}

// post sends a request until it works, fails for good, or runs out of retries.
func (c *Client) post(ctx context.Context, path string, body []byte, limits skill.Limits, read func(contentType string, body io.Reader) error) error {
	var last error
	_, err := backoff.Retry(ctx, func() (struct{}, error) {
		attempt, cancel := context.WithTimeout(ctx, limits.Model)
		defer cancel()
		var wait time.Duration
		switch wait, last = c.postOnce(attempt, path, body, read); {
		case last == nil:
			return struct{}{}, nil
		case attempt.Err() != nil:
			last = fmt.Errorf("%w: no answer in time", errDown)
		case errors.Is(last, errDown) && wait > 0 && wait <= longestWait:
			return struct{}{}, &backoff.RetryAfterError{Duration: wait}
		case errors.Is(last, errDown) && wait <= 0:
			return struct{}{}, last
		}
		return struct{}{}, backoff.Permanent(last)
	}, backoff.WithMaxTries(uint(limits.Retries)+1), backoff.WithBackOff(&backoff.ExponentialBackOff{
		InitialInterval: 200 * time.Millisecond, RandomizationFactor: 0.5, Multiplier: 2, MaxInterval: 10 * time.Second,
	}))
	if err == nil {
		return nil
	}
	return redacted{last, c.config.APIKey}
}

func (c *Client) postOnce(ctx context.Context, path string, body []byte, read func(string, io.Reader) error) (wait time.Duration, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.config.BaseURL+path, bytes.NewReader(body))
	if err != nil {
		return 0, errors.New("OPENAI_BASE_URL is not a valid URL")
	}
	request.Header.Set("Content-Type", "application/json")
	if c.config.APIKey != "" {
		request.Header.Set("Authorization", "Bearer "+c.config.APIKey)
	}
	response, err := c.http.Do(request)
	if err != nil {
		// The outer error repeats the URL, which may hold a key.
		return 0, fmt.Errorf("%w: %w", errDown, errors.Unwrap(err))
	}
	defer response.Body.Close()
	answer := http.MaxBytesReader(nil, response.Body, maxResponseBytes)
	if response.StatusCode != http.StatusOK {
		text, _ := io.ReadAll(answer) // the status is the error, and the body only explains it
		// The message is cut short, which could leave half of the key.
		return retryAfter(response.Header), refusal(response.StatusCode, []byte(hideKey(string(text), c.config.APIKey)))
	}
	return 0, read(response.Header.Get("Content-Type"), answer)
}
