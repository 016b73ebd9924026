package gateway

import (
	"context"
	"log/slog"
	"net/http"

	"skillbus/internal/forget"
)

func (g *Gateway) forgetUser(w http.ResponseWriter, r *http.Request) error {
	// A client that gives up must not leave the user half erased.
	at, ctx := Address(r), context.WithoutCancel(r.Context())
	receipt, err := forget.FromBroker(ctx, g.Bus, at.Agent, at.User)
	if err != nil {
		return err
	}
	dsn, err := g.Config.WarehouseDSN()
	if err == nil {
		err = receipt.FromTraces(ctx, dsn)
	}
	if err != nil && (dsn != "" || receipt.Traced) {
		slog.Error("a user was not erased from ClickHouse", "error", err)
		return Refuse(http.StatusServiceUnavailable, "unavailable", "%v", forget.Unfinished(err))
	}
	return JSON(w, receipt)
}
