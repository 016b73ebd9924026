// Package gateway is skillbus over HTTP. It holds no state that matters, so any number can run. openapi.yaml describes
// each route.
package gateway

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/rs/cors"

	"skillbus/internal/access"
	"skillbus/internal/bus"
	"skillbus/internal/config"
	"skillbus/internal/daemon"
	"skillbus/internal/mailbox"
	"skillbus/internal/release"
	"skillbus/pkg/client"
	"skillbus/pkg/events"
)

// The paths of a user, and of one of their sessions.
const (
	UserPath    = "/v1/agents/{agent}/users/{user}"
	sessionPath = UserPath + "/sessions/{session}"
)

// Gateway is the routes under /v1/.
type Gateway struct {
	Bus       *bus.Bus
	Releases  *release.Store
	Mailboxes *mailbox.Mailboxes
	Config    *config.Config

	mux      *http.ServeMux
	client   *client.Client
	keyring  *access.Keyring
	limits   *limits
	stopping <-chan struct{}
}

// Handler serves a route. An error that it returns before it has written becomes the response; see Refuse.
type Handler func(http.ResponseWriter, *http.Request) error

// Mount adds the gateway to a site.
func Mount(site *daemon.Site, b *bus.Bus, releases *release.Store, c *config.Config) (*Gateway, error) {
	sender, err := client.New(b.Conn)
	if err != nil {
		return nil, err
	}
	g := &Gateway{
		Bus: b, Releases: releases, Mailboxes: mailbox.New(b, c.InputDeadline), Config: c,
		mux: http.NewServeMux(), client: sender, keyring: access.NewKeyring(b, c.AdminKey), limits: newLimits(c.TokenRate), stopping: site.Stopping,
	}
	g.user("POST "+UserPath+"/turns", g.postTurn)
	g.user("POST "+UserPath+"/tokens", g.postToken)
	g.user("GET "+UserPath+"/replies", g.followReplies)
	g.user("GET "+sessionPath, g.getTranscript)
	g.user("GET "+sessionPath+"/turns/{id}", g.getReply)
	g.user("POST "+sessionPath+"/turns/{id}/feedback", g.postFeedback)
	g.handle("POST /v1/chat/completions", g.complete)
	g.handle("GET /v1/models", g.listModels)
	g.handle("GET /v1/models/{agent}", g.getModel)
	g.Admin("GET /v1/agents", g.listAgents)
	g.Admin("DELETE "+UserPath, g.forgetUser)
	g.mountReleases()
	g.Admin("GET /v1/cases", g.listCases)
	g.Admin("GET "+sessionPath+"/desk", g.getDesk)
	g.Admin("POST "+sessionPath+"/desk", g.postDesk)
	g.Open("GET /v1/openapi.json", serveOpenAPI)
	g.Open("/v1/", func(_ http.ResponseWriter, r *http.Request) error {
		return Refuse(http.StatusNotFound, "no_such_route", "there is no route %s %.200s; GET /v1/openapi.json lists them", r.Method, r.URL.Path)
	})

	// Credentials travel in a header and never in a cookie, so another origin gains nothing by being let in.
	browsers := cors.New(cors.Options{
		AllowedMethods: []string{http.MethodGet, http.MethodPost}, AllowedHeaders: []string{"*"}, ExposedHeaders: []string{"Retry-After"}, MaxAge: 7200,
	})
	requests := promauto.With(site.Metrics).NewCounterVec(prometheus.CounterOpts{Name: "skillbus_http_requests_total", Help: "Requests under /v1/."}, []string{"code"})
	site.Mux.Handle("/v1/", promhttp.InstrumentHandlerCounter(requests, browsers.Handler(g.mux)))
	return g, nil
}

// Open adds a route under /v1/ that needs no credential.
func (g *Gateway) Open(pattern string, serve Handler) {
	g.mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		if err := serve(w, r); err != nil {
			writeError(w, r, err)
		}
	})
}

// Admin adds a route under /v1/ that needs the admin key.
func (g *Gateway) Admin(pattern string, serve Handler) {
	g.handle(pattern, func(w http.ResponseWriter, r *request) error {
		if !r.caller.Admin {
			return Refuse(http.StatusForbidden, "forbidden", "this needs the admin key")
		}
		return serve(w, r.Request)
	})
}

// user adds a route for whoever may speak as the user in its path.
func (g *Gateway) user(pattern string, serve func(http.ResponseWriter, *request) error) {
	g.handle(pattern, func(w http.ResponseWriter, r *request) error {
		if err := g.permit(r); err != nil {
			return err
		}
		return serve(w, r)
	})
}

func (g *Gateway) handle(pattern string, serve func(http.ResponseWriter, *request) error) {
	g.mux.HandleFunc(pattern, func(w http.ResponseWriter, plain *http.Request) {
		r := &request{Request: plain, at: Address(plain)}
		err := g.identify(r)
		if err == nil {
			err = g.limits.allow(r.caller)
		}
		// An agent's name goes into subjects as it is.
		if bad := events.CheckAgent(r.at.Agent); err == nil && r.at.Agent != "" && bad != nil {
			err = &events.Error{Code: events.CodeUnknownAgent, Message: bad.Error()}
		}
		if err == nil {
			err = serve(w, r)
		}
		if err != nil {
			writeError(w, plain, err)
		}
	})
}

// Address returns the session that a request's path names, as far as it does.
func Address(r *http.Request) mailbox.Address {
	return mailbox.Address{Agent: r.PathValue("agent"), User: r.PathValue("user"), Session: r.PathValue("session")}
}
