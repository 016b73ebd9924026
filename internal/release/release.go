// Package release publishes agents into JetStream, and loads them from there, so that workers need no files. It keeps,
// for each agent, which release runs for whom, and who changed that.
package release

import (
	"context"
	"errors"
	"fmt"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/sync/singleflight"

	"skillbus/internal/bus"
	"skillbus/internal/skill"
	"skillbus/pkg/events"
)

// loadedAgents is how many releases a process keeps ready.
const loadedAgents = 256

// ErrInvalid marks a release that this version of skillbus cannot run.
var ErrInvalid = errors.New("the release does not load")

type bundle struct {
	Format int `json:"format"`
	*skill.Folder
}

// Store holds the releases.
type Store struct {
	bus *bus.Bus
	// states and servings read the same records. A turn decodes only the part that it needs.
	states   *bus.Table[State]
	servings *bus.Table[Serving]
	agents   *lru.Cache[string, *skill.Agent]
	loading  singleflight.Group
}

// NewStore opens the releases.
func NewStore(b *bus.Bus) *Store {
	agents, _ := lru.New[string, *skill.Agent](loadedAgents) // fails only for a size below 1
	return &Store{bus: b, states: bus.NewTable[State](b, bus.Releases), servings: bus.NewTable[Serving](b, bus.Releases), agents: agents}
}

// Publish is Editor.Publish for a program that publishes in its own name. It returns the release, and the one that it
// replaced, if any.
func (s *Store) Publish(ctx context.Context, agent *skill.Agent) (release, replaced string, err error) {
	release = agent.Folder.Digest()
	change, err := s.By("skillbus", "").Publish(ctx, agent, false)
	if change == nil {
		return release, release, err
	}
	return release, change.From, err
}

// Agents lists the published agents.
func (s *Store) Agents(ctx context.Context) ([]string, error) { return s.states.Keys(ctx) }

// put stores an agent's folder under its digest.
func (s *Store) put(ctx context.Context, agent *skill.Agent) (Version, error) {
	version := VersionOf(agent.Folder)
	data, err := bus.Encode(bundle{events.Format, agent.Folder})
	if err == nil {
		err = s.bus.PutContent(ctx, "release/"+version.Release, data)
	}
	if err != nil {
		return version, fmt.Errorf("store the agent: %w", err)
	}
	s.agents.ContainsOrAdd(version.Release, agent)
	return version, nil
}

// Load returns a release's agent.
func (s *Store) Load(ctx context.Context, release string) (*skill.Agent, error) {
	if agent, ok := s.agents.Get(release); ok {
		return agent, nil
	}
	loaded, err, _ := s.loading.Do(release, func() (any, error) {
		folder, err := s.folder(ctx, release)
		if err != nil {
			return nil, err
		}
		agent, err := skill.LoadValid(folder)
		if err != nil {
			return nil, fmt.Errorf("%w: %w", ErrInvalid, err)
		}
		s.agents.Add(release, agent)
		return agent, nil
	})
	agent, _ := loaded.(*skill.Agent)
	return agent, err
}

// folder returns a release's files, whether or not they load.
func (s *Store) folder(ctx context.Context, release string) (*skill.Folder, error) {
	if agent, ok := s.agents.Peek(release); ok {
		return agent.Folder, nil
	}
	data, err := s.bus.Object(ctx, bus.Content, "release/"+release)
	if err != nil {
		return nil, fmt.Errorf("read the release %s: %w", release, err)
	}
	stored := bundle{Folder: &skill.Folder{}}
	return stored.Folder, bus.Decode(data, &stored)
}
