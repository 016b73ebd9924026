package skill

import (
	"slices"

	"skillbus/internal/yamlfile"
	"skillbus/pkg/events"
)

// Webhook is told of hand-offs and rollbacks, signed as Standard Webhooks says.
type Webhook struct {
	// Where to post. It may hold ${NAME}.
	URL string `yaml:"url"`
	// The signing key, as ${NAME}.
	Secret string `yaml:"secret"`

	At yamlfile.Place `yaml:"-"`
}

func (w *Webhook) check(agent *Agent, problems *yamlfile.Problems) {
	if w == nil {
		return
	}
	if !urlShape.MatchString(w.URL) {
		problems.Errorf(w.At.Key("url"), "the webhook's url must start with http://, https:// or ${NAME}")
	}
	if w.Secret == "" || EnvReference.FindString(w.Secret) != w.Secret {
		problems.Errorf(w.At.Key("secret"), "the webhook needs a secret, written as ${NAME} so that it is not published")
	}
	for _, match := range EnvReference.FindAllStringSubmatch(w.URL+w.Secret, -1) {
		if !slices.Contains(agent.Env, match[1]) {
			problems.Errorf(w.At, "the webhook reads ${%s}, which is not listed under env", match[1])
		}
	}
}

// Price is what a model charges for a million tokens, in any one currency.
type Price struct {
	Input float64 `yaml:"input"`
	// Input that the provider had cached. The default is the price of input.
	Cached float64 `yaml:"cached"`
	Output float64 `yaml:"output"`

	At yamlfile.Place `yaml:"-"`
}

// Of returns what some usage costs. With no price, it costs nothing.
func (p *Price) Of(usage events.Usage) float64 {
	if p == nil {
		return 0
	}
	cached := 0
	if p.At.Has("cached") {
		cached = min(usage.CachedTokens, usage.PromptTokens)
	}
	return (float64(usage.PromptTokens-cached)*p.Input + float64(cached)*p.Cached + float64(usage.CompletionTokens)*p.Output) / 1e6
}
