package gateway

import (
	"cmp"
	"errors"
	"net/http"

	"skillbus/internal/release"
	"skillbus/pkg/events"
)

const releasesPath = "/v1/agents/{agent}/releases"

// mountReleases adds the routes that show and take back an agent's releases. New ones come only from the command line,
// which runs their evals.
func (g *Gateway) mountReleases() {
	g.Admin("GET "+releasesPath, func(w http.ResponseWriter, r *http.Request) error {
		status, err := g.Releases.Status(r.Context(), r.PathValue("agent"))
		if err != nil {
			return ReleaseError(err)
		}
		return JSON(w, status)
	})
	g.Admin("POST "+releasesPath+"/rollback", func(w http.ResponseWriter, r *http.Request) error {
		var asked struct {
			release.Undo
			By     string `json:"by"`
			Reason string `json:"reason"`
		}
		if err := Read(w, r, &asked); err != nil {
			return err
		}
		change, err := g.Releases.By(cmp.Or(asked.By, "admin"), asked.Reason).Rollback(r.Context(), r.PathValue("agent"), asked.Undo)
		if err != nil {
			return ReleaseError(err)
		}
		return JSON(w, change)
	})
}

// ReleaseError gives an error of package release its status.
func ReleaseError(err error) error {
	if errors.Is(err, release.ErrUnknownAgent) {
		return events.Errorf(events.CodeUnknownAgent, "%v", err)
	} else if _, refused := errors.AsType[release.Refusal](err); refused || errors.Is(err, release.ErrInvalid) {
		return Refuse(http.StatusConflict, "release_refused", "%v", err)
	}
	return err
}
