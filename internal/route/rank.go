package route

import (
	"context"
	"log/slog"
	"strings"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"skillbus/internal/classify"
	"skillbus/internal/model"
	"skillbus/internal/skill"
	"skillbus/internal/tokens"
)

// vectors keeps each skill's embeddings by its model and texts, so that a release pays only for the skills it changed.
var vectors, _ = lru.New[string, [][]float32](4096) // fails only for a size below 1

// Routing works without vectors, so it does not wait long for them.
var embeddingLimits = skill.Limits{Model: 5 * time.Second}

type classifierKey struct{ embedding string }

// Classifier returns the agent's classifier, which needs no model. Its classes are agent.Routed.
func Classifier(agent *skill.Agent) *classify.Model {
	trained, _ := skill.Derive(agent, classifierKey{}, func() (*classify.Model, error) { return classify.Train(classes(agent)), nil })
	return trained
}

func classes(agent *skill.Agent) []classify.Class {
	classes := make([]classify.Class, len(agent.Routed))
	for i, s := range agent.Routed {
		classes[i] = classify.Class{Name: s.Name, Description: s.Description, Triggers: s.Triggers, NotTriggers: s.NotTriggers}
		for _, t := range s.Tools {
			classes[i].Hints = append(classes[i].Hints, t.Description)
		}
	}
	return classes
}

// Rank orders an agent's skills for a text. Where words alone leave it unsure, it blends in the embedding model's
// vectors, if there is one.
func Rank(ctx context.Context, models *model.Client, agent *skill.Agent, text string, most int) classify.Ranking {
	ranking := Classifier(agent).Rank(text, nil, most)
	name := models.EmbeddingModel(agent)
	if name == "" || ranking.Sure || text == "" {
		return ranking
	}
	const longest = 400 // tokens; many embedding models take 512
	embedded, err := models.Embed(ctx, name, embeddingLimits, []string{tokens.Clip(text, longest).Text})
	var blended *classify.Model
	if err == nil {
		blended, err = skill.Derive(agent, classifierKey{name}, func() (*classify.Model, error) { return trainWithVectors(ctx, models, agent, name) })
	}
	if err != nil {
		slog.Warn("routing without vectors", "agent", agent.Name, "error", err)
		return ranking
	}
	return blended.Rank(text, embedded[0], most)
}

func trainWithVectors(ctx context.Context, models *model.Client, agent *skill.Agent, name string) (*classify.Model, error) {
	classes := classes(agent)
	for i := range classes {
		texts := append([]string{classes[i].Description}, classes[i].Triggers...)
		key := name + "\x00" + strings.Join(texts, "\x00")
		embedded, known := vectors.Get(key)
		if !known {
			var err error
			if embedded, err = models.Embed(ctx, name, embeddingLimits, texts); err != nil {
				return nil, err
			}
			vectors.Add(key, embedded)
		}
		classes[i].Vectors = embedded
	}
	return classify.Train(classes), nil
}
