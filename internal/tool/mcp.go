package tool

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"golang.org/x/sync/singleflight"

	"skillbus/internal/skill"
	"skillbus/internal/template"
)

// servers keeps one session for each MCP server.
type servers struct {
	sessions   sync.Map
	connecting singleflight.Group
}

func (s *servers) close() {
	for _, session := range s.sessions.Range {
		if session, ok := session.(*mcp.ClientSession); ok {
			_ = session.Close() // the server may be gone already
		}
	}
}

func (b *Box) session(ctx context.Context, agent *skill.Agent, t *skill.Tool) (*mcp.ClientSession, *Failure) {
	key := fmt.Sprint(agent.Name, t.MCP.URL, t.MCP.Headers)
	if t.MCP.Command != nil {
		key = fmt.Sprintf("%p %s %q %q", agent, t.Dir, t.MCP.Command, t.Env)
	}
	found, err, _ := b.servers.connecting.Do(key, func() (any, error) {
		if session, ok := b.servers.sessions.Load(key); ok {
			return session, nil
		}
		transport, failure := b.transport(agent, t)
		if failure != nil {
			return nil, failure
		}
		stderr := &lastWords{}
		if program, ok := transport.(*mcp.CommandTransport); ok {
			program.Command.Stderr = stderr
		}
		session, err := mcp.NewClient(&mcp.Implementation{Name: "skillbus", Version: "1"}, nil).Connect(ctx, transport, nil)
		if err != nil {
			message := "cannot connect to the MCP server " + t.MCP.URL + strings.Join(t.MCP.Command, " ")
			if t.MCP.Command != nil { // the error of a URL could hold its secrets
				message += ": " + b.complaint(agent, cmp.Or(stderr.String(), err.Error()))
			}
			return nil, &Failure{Class: Unavailable, Message: message, Unsent: true}
		}
		b.servers.sessions.Store(key, session)
		go func() {
			_ = session.Wait() // however it ends, the next call connects again
			b.servers.sessions.CompareAndDelete(key, session)
		}()
		return session, nil
	})
	if failure := (*Failure)(nil); errors.As(err, &failure) {
		own := *failure // other callers got the same one
		return nil, &own
	}
	session, _ := found.(*mcp.ClientSession)
	return session, nil
}

func (b *Box) transport(agent *skill.Agent, t *skill.Tool) (mcp.Transport, *Failure) {
	if t.MCP.Command != nil {
		// The server outlives the call that starts it.
		command, failure := b.command(context.Background(), agent, t, t.MCP.Command)
		return &mcp.CommandTransport{Command: command}, failure
	}
	endpoint, failure := b.expand(t.MCP.URL)
	client := &http.Client{Transport: mcpHeaders{b, t.MCP.Headers}, CheckRedirect: b.writes.CheckRedirect}
	return &mcp.StreamableClientTransport{
		Endpoint: endpoint, HTTPClient: client, MaxRetries: -1, DisableStandaloneSSE: true, MaxEventSize: 4 * MaxResultBytes,
	}, cmp.Or(failure, b.setHeaders(http.Header{}, t.MCP.Headers, nil))
}

// lastWords keeps the end of what a stdio server writes to standard error.
type lastWords struct {
	mu   sync.Mutex
	text []byte
}

func (w *lastWords) Write(data []byte) (int, error) {
	const kept = 32 << 10
	w.mu.Lock()
	defer w.mu.Unlock()
	w.text = append(w.text, data...)
	w.text = w.text[max(0, len(w.text)-kept):]
	return len(data), nil
}

func (w *lastWords) String() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return string(w.text)
}

type requestKey struct{}

// mcpHeaders gives each request to an MCP server the headers of an HTTP tool.
type mcpHeaders struct {
	box      *Box
	declared map[string]string
}

func (m mcpHeaders) RoundTrip(request *http.Request) (*http.Response, error) {
	request, client := request.Clone(request.Context()), m.box.reads
	call, _ := request.Context().Value(requestKey{}).(*Request)
	if call != nil {
		client = m.box.client(call.Tool)
	}
	if failure := m.box.setHeaders(request.Header, m.declared, call); failure != nil {
		return nil, failure
	}
	return client.Transport.RoundTrip(request)
}

func (b *Box) callMCP(ctx context.Context, r *Request) (string, *Failure) {
	session, failure := b.session(ctx, r.Skill.Agent, r.Tool)
	if failure != nil {
		return "", failure
	}
	meta := mcp.Meta{"skillbus/user": r.User, "skillbus/idempotency-key": r.Key}
	if r.Traceparent != "" {
		meta["traceparent"] = r.Traceparent
	}
	result, err := session.CallTool(context.WithValue(ctx, requestKey{}, r), &mcp.CallToolParams{
		Name: cmp.Or(r.Tool.MCP.Tool, r.Tool.Name), Arguments: r.Arguments, Meta: meta,
	})
	if refused := (*jsonrpc.Error)(nil); errors.As(err, &refused) && refused.Code == jsonrpc.CodeInvalidParams {
		return "", &Failure{Class: Refused, Message: refused.Message, Declined: true}
	}
	if err != nil {
		// A server that has restarted refuses the old session before it runs anything.
		return "", &Failure{Class: Unavailable, Message: "the MCP server did not complete the call", Unsent: errors.Is(err, mcp.ErrSessionMissing)}
	}
	var texts []string
	for _, content := range result.Content {
		if text, ok := content.(*mcp.TextContent); ok {
			texts = append(texts, text.Text)
		}
	}
	switch {
	case result.IsError:
		return "", &Failure{Class: Refused, Message: strings.Join(texts, "\n"), Declined: true}
	case result.StructuredContent != nil:
		return template.Show(result.StructuredContent), nil
	}
	return strings.Join(texts, "\n"), nil
}

type describedKey struct{ tool *skill.Tool }

// Describe returns the tool with its parameters, which for an MCP tool may have to be asked of its server.
func (b *Box) Describe(ctx context.Context, agent *skill.Agent, t *skill.Tool) (*skill.Tool, error) {
	if t.Parameters != nil {
		return t, nil
	}
	return skill.Derive(agent, describedKey{t}, func() (*skill.Tool, error) {
		ctx, cancel := context.WithTimeout(ctx, t.Timeout)
		defer cancel()
		session, failure := b.session(ctx, agent, t)
		if failure != nil {
			return nil, failure
		}
		var names []string
		for remote, err := range session.Tools(ctx, nil) {
			if err != nil {
				return nil, errors.New("the MCP server did not list its tools")
			}
			if remote.Name == cmp.Or(t.MCP.Tool, t.Name) {
				described := *t
				described.Description = cmp.Or(t.Description, b.scrub(agent, remote.Description))
				described.Parameters, err = skill.NewSchema(asJSON(b.scrub(agent, template.Show(remote.InputSchema))))
				return &described, err
			}
			names = append(names, remote.Name)
		}
		return nil, fmt.Errorf("the MCP server has no tool named %s; set mcp.tool to one of: %.400s", cmp.Or(t.MCP.Tool, t.Name), b.scrub(agent, strings.Join(names, ", ")))
	})
}
