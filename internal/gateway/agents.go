package gateway

import (
	"net/http"
	"slices"
)

type agentEntry struct {
	Name    string `json:"name"`
	Release string `json:"release"`
}

func (g *Gateway) listAgents(w http.ResponseWriter, r *http.Request) error {
	names, err := g.Releases.Agents(r.Context())
	if err != nil {
		return err
	}
	agents := make([]agentEntry, len(names))
	for i, name := range slices.Sorted(slices.Values(names)) {
		agents[i].Name = name
		if agents[i].Release, err = g.Releases.Current(r.Context(), name); err != nil {
			return err
		}
	}
	return JSON(w, map[string][]agentEntry{"agents": agents})
}

// model is an agent as OpenAI's API shows it.
type model struct {
	ID      string `json:"id"`
	Object  string `json:"object"`
	Created int64  `json:"created"`
	OwnedBy string `json:"owned_by"`
}

func modelOf(agent string) model { return model{ID: agent, Object: "model", OwnedBy: "skillbus"} }

func (g *Gateway) listModels(w http.ResponseWriter, r *request) error {
	names, err := g.Releases.Agents(r.Context())
	if err != nil {
		return err
	}
	list := struct {
		Object string  `json:"object"`
		Data   []model `json:"data"`
	}{"list", []model{}}
	for _, name := range slices.Sorted(slices.Values(names)) {
		if r.caller.MayChat(name, r.caller.User) {
			list.Data = append(list.Data, modelOf(name))
		}
	}
	return JSON(w, list)
}

func (g *Gateway) getModel(w http.ResponseWriter, r *request) error {
	r.at.User = r.caller.User
	if err := g.permit(r); err != nil {
		return err
	}
	return JSON(w, modelOf(r.at.Agent))
}
