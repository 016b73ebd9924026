package main

import (
	"context"
	"time"

	"skillbus/internal/model"
	"skillbus/internal/skill"
)

// embed gives every trigger and every row its vector.
func embed(ctx context.Context, server, name string, sets []set) error {
	client, limits := model.New(model.Config{BaseURL: server}, nil), skill.Limits{Model: time.Minute}
	for _, s := range sets {
		for i, class := range s.classes {
			vectors, err := client.Embed(ctx, name, limits, class.Triggers)
			if err != nil {
				return err
			}
			s.classes[i].Vectors = append([][]float32{nil}, vectors...) // there is no description
		}
		texts := make([]string, len(s.rows))
		for i, r := range s.rows {
			texts[i] = r.Text
		}
		vectors, err := client.Embed(ctx, name, limits, texts)
		if err != nil {
			return err
		}
		for i, vector := range vectors {
			s.rows[i].vector = vector
		}
	}
	return nil
}
