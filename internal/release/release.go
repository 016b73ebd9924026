// Package release publishes agents into JetStream, and loads them from there, so that workers need no files.
package release

import (
	"context"
	"errors"
	"fmt"
	"time"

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

// Pointer says which release an agent runs.
type Pointer struct {
	Format    int       `json:"format"`
	Release   string    `json:"release"`
	Published time.Time `json:"published"`
}

type bundle struct {
	Format int `json:"format"`
	*skill.Folder
}

// Store holds the releases.
type Store struct {
	bus      *bus.Bus
	pointers *bus.Table[Pointer]
	agents   *lru.Cache[string, *skill.Agent]
	loading  singleflight.Group
}

// NewStore opens the releases.
func NewStore(b *bus.Bus) *Store {
	agents, _ := lru.New[string, *skill.Agent](loadedAgents) // fails only for a size below 1
	return &Store{bus: b, pointers: bus.NewTable[Pointer](b, bus.Releases), agents: agents}
}

// Publish stores an agent's folder under its digest, and makes it the one that new turns get. It returns that release,
// and the one that it replaced, if any.
func (s *Store) Publish(ctx context.Context, agent *skill.Agent) (release, replaced string, err error) {
	release = agent.Folder.Digest()
	data, err := bus.Encode(bundle{events.Format, agent.Folder})
	if err == nil {
		err = s.bus.PutContent(ctx, "release/"+release, data)
	}
	if err != nil {
		return "", "", fmt.Errorf("store the agent: %w", err)
	}
	s.agents.ContainsOrAdd(release, agent)
	changed, err := s.pointers.Update(ctx, agent.Name, func(p *Pointer) bool {
		replaced = p.Release
		*p = Pointer{events.Format, release, time.Now().UTC()}
		return replaced != release
	})
	if changed && replaced != "" {
		time.Sleep(bus.Staleness) // so that a turn sent after Publish returns gets the new release
	}
	return release, replaced, err
}

// Current returns the release that an agent runs, or "" if there is no such agent.
func (s *Store) Current(ctx context.Context, agent string) (string, error) {
	if events.CheckAgent(agent) != nil {
		return "", nil
	}
	pointer, err := s.pointers.Recent(ctx, agent)
	if pointer.Release == "" {
		s.pointers.Forget(agent) // it may be published any moment, and made-up names must not fill the cache
	}
	return pointer.Release, err
}

// Agents lists the published agents.
func (s *Store) Agents(ctx context.Context) ([]string, error) { return s.pointers.Keys(ctx) }

// Load returns a release's agent.
func (s *Store) Load(ctx context.Context, release string) (*skill.Agent, error) {
	if agent, ok := s.agents.Get(release); ok {
		return agent, nil
	}
	loaded, err, _ := s.loading.Do(release, func() (any, error) {
		data, err := s.bus.Objects(bus.Content).GetBytes(ctx, "release/"+release)
		if err != nil {
			return nil, fmt.Errorf("read the release %s: %w", release, err)
		}
		stored := bundle{Folder: &skill.Folder{}}
		if err := bus.Decode(data, &stored); err != nil {
			return nil, err
		}
		agent, err := skill.LoadValid(stored.Folder)
		if err != nil {
			return nil, fmt.Errorf("%w: %w", ErrInvalid, err)
		}
		s.agents.Add(release, agent)
		return agent, nil
	})
	agent, _ := loaded.(*skill.Agent)
	return agent, err
}
