package model

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"

	"skillbus/internal/skill"
)

// EmbeddingModel returns the agent's embedding model, or "" if it has none.
func (c *Client) EmbeddingModel(agent *skill.Agent) string {
	if c.config.BaseURL == "" {
		return ""
	}
	return cmp.Or(agent.Models.Embedding, c.config.Embedding)
}

type embeddingRequest struct {
	Model string   `json:"model"`
	Input []string `json:"input"`
}

type embeddingResponse struct {
	Data []struct {
		Index     int       `json:"index"`
		Embedding []float32 `json:"embedding"`
	} `json:"data"`
}

// Embed returns a vector for each text.
func (c *Client) Embed(ctx context.Context, name string, limits skill.Limits, texts []string) (vectors [][]float32, err error) {
	const batch = 10 // the smallest limit among the common providers
	for chunk := range slices.Chunk(texts, batch) {
		body, err := json.Marshal(embeddingRequest{name, chunk})
		if err != nil {
			return nil, err
		}
		var response embeddingResponse
		err = c.post(ctx, "/embeddings", body, limits, func(_ string, answer io.Reader) error {
			return json.NewDecoder(answer).Decode(&response)
		})
		if err != nil {
			return nil, fmt.Errorf("the embedding model %q failed: %w", name, err)
		}
		found := make([][]float32, len(chunk))
		for _, item := range response.Data {
			if 0 <= item.Index && item.Index < len(found) {
				found[item.Index] = item.Embedding
			}
		}
		if slices.ContainsFunc(found, func(vector []float32) bool { return len(vector) == 0 }) {
			return nil, fmt.Errorf("the embedding model %q left a text without a vector", name)
		}
		vectors = append(vectors, found...)
	}
	return vectors, nil
}
