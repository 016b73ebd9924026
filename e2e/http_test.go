package e2e

import (
	"bytes"
	"cmp"
	"encoding/json"
	"io"
	"iter"
	"net/http"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v5"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
	serversent "github.com/tmaxmax/go-sse"
)

const (
	adminKey = "test-admin-key"
	annPath  = "/v1/agents/bot/users/ann"
)

// api is a client of a gateway. It checks every JSON response against the OpenAPI document that the gateway serves.
type api struct {
	*world
	url, key string
	header   http.Header
}

// response is an answer in JSON.
type response struct {
	gjson.Result
	status int
	header http.Header
}

func (w *world) api(key string) *api { return &api{world: w, url: w.Site.URL, key: key} }

// apiAt is the admin's client of a gateway in another process.
func (w *world) apiAt(url string) *api { return &api{world: w, url: url, key: w.Config.AdminKey} }

func (a api) with(name, value string) *api {
	a.header = http.Header{name: {value}}
	return &a
}

func (a *api) open(route, body string) *http.Response {
	a.Helper()
	method, path, _ := strings.Cut(route, " ")
	request, err := http.NewRequestWithContext(a.deadline(), method, a.url+path, strings.NewReader(body))
	require.NoError(a, err)
	if a.header != nil {
		request.Header = a.header.Clone()
	}
	if a.key != "" {
		request.Header.Set("Authorization", "Bearer "+a.key)
	}
	answer, err := http.DefaultClient.Do(request)
	require.NoError(a, err)
	a.Cleanup(func() { answer.Body.Close() })
	return answer
}

func (a *api) read(route, body string) (answer http.Response, data []byte) {
	a.Helper()
	opened := a.open(route, body)
	defer opened.Body.Close()
	data, err := io.ReadAll(opened.Body)
	require.NoError(a, err)
	return *opened, data
}

func (a *api) do(route, body string) response {
	a.Helper()
	answer, data := a.read(route, body)
	require.Equal(a, "application/json", answer.Header.Get("Content-Type"), "%s: %s", route, data)
	if !strings.HasSuffix(route, "openapi.json") {
		a.conforms(&answer, data)
	}
	return response{gjson.ParseBytes(data), answer.StatusCode, answer.Header}
}

// text returns the body, of any type, of a request that must succeed.
func (a *api) text(route, body string) string {
	a.Helper()
	answer, data := a.read(route, body)
	require.Less(a, answer.StatusCode, http.StatusMultipleChoices, "%s: %s", route, data)
	return string(data)
}

// ok is do for a request that must succeed.
func (a *api) ok(route, body string) gjson.Result {
	a.Helper()
	got := a.do(route, body)
	require.Equal(a, http.StatusOK, got.status, got.Raw)
	return got.Result
}

func (a *api) refused(route, body string, status int, cause string) response {
	a.Helper()
	got := a.do(route, body)
	require.Equal(a, status, got.status, "%s: %s", route, got.Raw)
	require.Contains(a, got.Get("error.message").Str, cause)
	return got
}

func (a *api) conforms(answer *http.Response, data []byte) {
	a.Helper()
	document, routes := a.ok("GET /v1/openapi.json", ""), http.NewServeMux()
	for path := range document.Get("paths").Map() {
		routes.Handle(path, http.NotFoundHandler())
	}
	_, path := routes.Handler(answer.Request)
	require.NotEmpty(a, path, "the OpenAPI document lacks %s", answer.Request.URL)
	pointer := "/components/responses/Failure"
	if answer.StatusCode == http.StatusOK {
		pointer = "/paths/" + strings.NewReplacer("/", "~1", "{", "%7B", "}", "%7D").Replace(path) + "/" + strings.ToLower(answer.Request.Method) + "/responses/200"
	}
	compiler := jsonschema.NewCompiler()
	require.NoError(a, compiler.AddResource("openapi.json", strings.NewReader(document.Raw)))
	described, err := compiler.Compile("openapi.json#" + pointer + "/content/application~1json/schema")
	require.NoError(a, err)
	var value any
	require.NoError(a, json.NewDecoder(bytes.NewReader(data)).Decode(&value))
	require.NoError(a, described.Validate(value), "%s", data)
}

// feed is an open stream of server-sent events.
type feed struct {
	*world
	pull  func() (serversent.Event, error, bool)
	close func() error
}

func (a *api) stream(route, body string) *feed {
	a.Helper()
	answer := a.open(route, body) //nolint:bodyclose // it is closed when the test ends
	require.Equal(a, "text/event-stream", answer.Header.Get("Content-Type"))
	pull, stop := iter.Pull2(serversent.Read(answer.Body, nil))
	a.Cleanup(stop)
	return &feed{a.world, pull, answer.Body.Close}
}

// next returns the next event, which must have this name.
func (f *feed) next(name string) (data gjson.Result, id string) {
	f.Helper()
	event, err, more := f.pull()
	require.NoError(f, err)
	require.True(f, more, "the stream ended")
	require.Equal(f, name, cmp.Or(event.Type, "message"), event.Data)
	return gjson.Parse(event.Data), event.LastEventID
}

// rest returns the events up to the stream's end.
func (f *feed) rest() (all []serversent.Event) {
	f.Helper()
	for event, err, more := f.pull(); more; event, err, more = f.pull() {
		require.NoError(f, err)
		all = append(all, event)
	}
	return all
}
