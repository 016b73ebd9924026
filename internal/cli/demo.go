package cli

import (
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"skillbus/examples/shop"
	"skillbus/examples/shop/backend"
	"skillbus/internal/config"
	"skillbus/internal/daemon"
	"skillbus/internal/server"
	"skillbus/internal/skill"
)

const demoGreeting = `This is the demo shop. Your orders are 1001, 1002 and 1003. Try:
  Where is my parcel for order 1002?    What is in it?    I want a refund for order 1001
  订单1002的快递到哪了？                里面有什么？      订单1001我要退款
Ctrl-D ends the chat. Then try: skillbus sql "SELECT skill, text, reply FROM turns"
`

func demoCommand(c *config.Config) *cobra.Command {
	command := &cobra.Command{Use: "demo", Short: "Serve the built-in shop and its back end, and chat with it", Args: cobra.NoArgs}
	start, t := serverFlags(command, c, server.Options{HTTP: server.AnyPort, NATS: server.AnyPort}), newTalker(command)
	command.RunE = func(command *cobra.Command, _ []string) error {
		ctx := command.Context()
		folder, err := skill.ReadFS("shop", shop.Files)
		if err != nil {
			return err
		}
		agent, err := skill.LoadValid(folder)
		if err != nil {
			return err
		}
		store, err := backend.Open(filepath.Join(c.DataDir, "shop.json"))
		if err != nil {
			return err
		}
		site, err := daemon.Listen(ctx, server.AnyPort)
		if err != nil {
			return err
		}
		defer site.Stop(time.Second)
		site.Mux.Handle("/", store)
		c.Environment["SHOP_URL"] = site.URL
		s, err := start(agent)
		if err != nil {
			return err
		}
		greet(command, c, s)
		if isTerminal(command.InOrStdin()) {
			// The engine's progress would garble the prompt. If it fails, the server has said so.
			_, _ = s.WaitForClickHouse(ctx)
			fmt.Fprint(notes(command), "\n"+demoGreeting)
		}
		return errors.Join(t.talk(command, s.Bus, agent.Name), s.Stop())
	}
	return command
}
