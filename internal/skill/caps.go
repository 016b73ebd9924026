package skill

import "skillbus/internal/yamlfile"

// mostModelConcurrency bounds the tickets that the broker keeps for one agent.
const mostModelConcurrency = 10_000

// Caps bound an agent's use of models, over all its users and workers.
type Caps struct {
	// Model calls under way at once. Others wait their turn. The default is no cap.
	ModelConcurrency int `yaml:"model_concurrency" min:"1"`
	// What model calls may cost in a day of the agent's time zone, in the currency of prices. The default is no cap.
	DailySpend float64 `yaml:"daily_spend"`

	At yamlfile.Place `yaml:"-"`
}

// Any reports whether there is a cap.
func (c *Caps) Any() bool { return c.ModelConcurrency > 0 || c.DailySpend > 0 }

func (c *Caps) check(agent *Agent, problems *yamlfile.Problems) {
	if c.ModelConcurrency > mostModelConcurrency {
		problems.Errorf(c.At.Key("model_concurrency"), "model_concurrency is at most %d; for no cap, remove the key", mostModelConcurrency)
	}
	if c.At.Has("daily_spend") && c.DailySpend == 0 {
		problems.Errorf(c.At.Key("daily_spend"), "daily_spend must be more than 0; for no cap, remove the key")
	} else if c.DailySpend > 0 && len(agent.Prices) == 0 {
		problems.Errorf(c.At.Key("daily_spend"), "daily_spend needs each model's price, under prices")
	}
}
