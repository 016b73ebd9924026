package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"skillbus/internal/access"
	"skillbus/internal/bus"
	"skillbus/internal/config"
	"skillbus/internal/console"
	"skillbus/internal/server"
)

func consoleCommand(c *config.Config) *cobra.Command {
	command := &cobra.Command{Use: "console [GATEWAY_URL]", Short: "Print a link that signs a browser in to the console, once", Args: cobra.MaximumNArgs(1)}
	command.RunE = func(command *cobra.Command, args []string) error {
		local, _ := c.Local()
		site := strings.TrimRight(append(args, local.HTTPURL)[0], "/")
		if !strings.HasPrefix(site, "http://") && !strings.HasPrefix(site, "https://") {
			return fmt.Errorf("give the gateway's address, such as https://bot.example.com, or start \"skillbus serve\" on %s", c.DataDir)
		}
		if err := c.NeedAdminKey(); err != nil {
			return err
		}
		return withRunningBroker(command, c, func(b *bus.Bus) error {
			link, err := console.Link(command.Context(), site, access.NewKeyring(b, c.AdminKey))
			if err == nil {
				fmt.Fprintln(command.OutOrStdout(), link)
			}
			return err
		})
	}
	return command
}

// showConsole gives a link that signs in only to a person at a terminal, since logs travel.
func showConsole(command *cobra.Command, s *server.Server) {
	if s.Site.URL == "" {
		return
	}
	if isTerminal(notes(command)) {
		if link, err := console.Link(command.Context(), s.Site.URL, access.NewKeyring(s.Bus, s.Config.AdminKey)); err == nil {
			fmt.Fprintf(notes(command), "open the console with this link, which signs in once; \"skillbus console\" prints another:\n  %s\n", link)
			return
		}
	}
	fmt.Fprintf(notes(command), "the console is at %s/; \"skillbus console\" prints a link that signs in\n", s.Site.URL)
}
