package tool

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"skillbus/internal/skill"
	"skillbus/internal/template"
	"skillbus/pkg/events"
)

// newClient makes the client for writes, or the one for calls that may be repeated. net/http sends a request again by
// itself when a reused connection breaks, and on a redirect, so a write gets a connection of its own and no redirects.
func newClient(forWrites bool) *http.Client {
	return &http.Client{
		Transport: &http.Transport{
			Proxy: http.ProxyFromEnvironment, DisableKeepAlives: forWrites, MaxIdleConnsPerHost: 1024, IdleConnTimeout: time.Minute,
		},
		CheckRedirect: func(next *http.Request, via []*http.Request) error {
			if forWrites || len(via) > 3 || next.URL.Host != via[0].URL.Host || next.URL.Scheme != via[0].URL.Scheme {
				return http.ErrUseLastResponse
			}
			return nil
		},
	}
}

func (b *Box) client(t *skill.Tool) *http.Client {
	if t.Effect == events.EffectWrite {
		return b.writes
	}
	return b.reads
}

func (b *Box) callHTTP(ctx context.Context, r *Request) (string, *Failure) {
	var connected atomic.Bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }})
	request, failure := b.newRequest(ctx, r)
	if failure != nil {
		return "", failure
	}
	// The errors of net/http quote the address, which may be a secret, so only their kind is told.
	response, err := b.client(r.Tool).Do(request)
	if err != nil && !connected.Load() {
		return "", &Failure{Class: Unavailable, Message: "cannot connect to " + r.Tool.HTTP.URL, Unsent: true}
	}
	var body []byte
	if err == nil {
		defer response.Body.Close()
		body, err = io.ReadAll(http.MaxBytesReader(nil, response.Body, MaxResultBytes))
	}
	if over := (*http.MaxBytesError)(nil); errors.As(err, &over) {
		return "", tooLarge()
	} else if err != nil {
		return "", &Failure{Class: Unavailable, Message: "the connection was lost"}
	}
	if response.StatusCode/100 == 2 {
		return string(body), nil
	}
	return "", statusFailure(response.StatusCode, body)
}

func statusFailure(status int, body []byte) *Failure {
	failure := &Failure{Class: Unavailable, Message: strings.TrimSpace(fmt.Sprintf("HTTP %d %s", status, body)), Declined: status/100 == 4}
	switch {
	case status == http.StatusNotFound:
		failure.Class = NotFound
	case status == http.StatusRequestTimeout:
		failure.Class, failure.Declined = Timeout, false
	case status/100 == 4 && status != http.StatusTooManyRequests:
		failure.Class = Refused
	}
	return failure
}

func (b *Box) newRequest(ctx context.Context, r *Request) (*http.Request, *Failure) {
	spec := r.Tool.HTTP
	address, rest, failure := b.fillURL(spec.URL, template.Object(r.Arguments))
	if failure != nil {
		return nil, failure
	}
	var body io.Reader
	if spec.Method != http.MethodGet {
		body = bytes.NewReader(r.Arguments)
	}
	request, err := http.NewRequestWithContext(ctx, spec.Method, address, body)
	if err != nil || request.URL.Host == "" {
		return nil, misconfigured("%s does not expand to a valid URL", spec.URL)
	}
	if body != nil {
		request.Header.Set("Content-Type", "application/json")
	} else {
		request.URL.RawQuery = addQuery(request.URL, rest)
	}
	return request, b.setHeaders(request.Header, spec.Headers, r)
}

// fillURL returns the URL, and the arguments that are not in it.
func (b *Box) fillURL(pattern string, arguments map[string]any) (address string, rest map[string]any, failure *Failure) {
	rest = maps.Clone(arguments)
	fill := func(text string, escape func(string) string) string {
		return skill.URLPart.ReplaceAllStringFunc(text, func(part string) string {
			if part[0] == '$' {
				value, missing := b.expand(part)
				if missing != nil {
					failure = missing
				}
				if strings.HasPrefix(pattern, part+"/") {
					return strings.TrimRight(value, "/")
				}
				return value
			}
			name := strings.Trim(part, "{}")
			value := template.Show(arguments[name])
			// A server may decode the path before it resolves dots, and some drop what follows a ";".
			segments := strings.FieldsFunc(value, func(r rune) bool { return r == '/' || r == '\\' || r == ';' })
			if arguments[name] == nil || len(segments) == 0 || slices.Contains(segments, "..") || slices.Contains(segments, ".") {
				failure = &Failure{Class: Refused, Message: fmt.Sprintf("%s: %q cannot be part of the address", name, value), Unsent: true, final: true}
			}
			delete(rest, name)
			return escape(value)
		})
	}
	path, query, hasQuery := strings.Cut(pattern, "?")
	if address = fill(path, url.PathEscape); hasQuery {
		address += "?" + fill(query, url.QueryEscape)
	}
	return address, rest, failure
}

// addQuery adds arguments to a URL's query. What the skill's author fixed there stays as it is.
func addQuery(address *url.URL, arguments map[string]any) string {
	fixed, added := address.Query(), url.Values{}
	for name, value := range arguments {
		items, isList := value.([]any)
		if !isList {
			items = []any{value}
		}
		for _, item := range items {
			if item != nil && !fixed.Has(name) {
				added.Add(name, template.Show(item))
			}
		}
	}
	return strings.Trim(address.RawQuery+"&"+added.Encode(), "&")
}

func (b *Box) setHeaders(header http.Header, declared map[string]string, r *Request) *Failure {
	for name, value := range declared {
		expanded, failure := b.expand(value)
		if failure != nil {
			return failure
		}
		header.Set(name, expanded)
	}
	if r != nil {
		header.Set("Idempotency-Key", r.Key)
		header.Set("Skillbus-User", headerText(r.User))
		if r.Traceparent != "" {
			header.Set("Traceparent", r.Traceparent)
		}
	}
	return nil
}

// headerText percent-encodes "%" and every byte that is not visible ASCII.
func headerText(text string) string {
	var out strings.Builder
	for _, c := range []byte(text) {
		if c <= ' ' || c > '~' || c == '%' {
			fmt.Fprintf(&out, "%%%02X", c)
		} else {
			out.WriteByte(c)
		}
	}
	return out.String()
}
