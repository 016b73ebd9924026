// This is the workload of bench/speed on Eino. It keeps each conversation's questions and answers in memory, and stores
// nothing.
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"net/http"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/cloudwego/eino-ext/components/model/openai"
	"github.com/cloudwego/eino/components/tool"
	"github.com/cloudwego/eino/flow/agent/react"
	"github.com/cloudwego/eino/schema"
	"github.com/eino-contrib/jsonschema"
	"golang.org/x/sync/errgroup"
)

var (
	backend = os.Getenv("BACKEND")
	web     = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 4096}}
)

type lookUp struct {
	Name, Description string
	Parameters        *jsonschema.Schema
}

func (l *lookUp) Info(context.Context) (*schema.ToolInfo, error) {
	return &schema.ToolInfo{Name: l.Name, Desc: l.Description, ParamsOneOf: schema.NewParamsOneOfByJSONSchema(l.Parameters)}, nil
}

func (*lookUp) InvokableRun(_ context.Context, arguments string, _ ...tool.Option) (string, error) {
	response, err := web.Post(backend+"/tool", "application/json", strings.NewReader(arguments))
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	result, err := io.ReadAll(response.Body)
	return string(result), err
}

func main() {
	ctx := context.Background()
	var workload struct {
		Instructions, Question string
		Tools                  []*lookUp
	}
	response, err := web.Get(backend + "/workload")
	check(err)
	check(json.NewDecoder(response.Body).Decode(&workload))
	model, err := openai.NewChatModel(ctx, &openai.ChatModelConfig{BaseURL: backend + "/v1", APIKey: "none", Model: "main", HTTPClient: web})
	check(err)
	config := &react.AgentConfig{ToolCallingModel: model}
	for _, each := range workload.Tools {
		config.ToolsConfig.Tools = append(config.ToolsConfig.Tools, each)
	}
	agent, err := react.NewAgent(ctx, config)
	check(err)
	log.Print("Eino is ready")

	for loads := json.NewDecoder(os.Stdin); loads.More(); {
		var load struct {
			Users, Turns int
			AtOnce       int `json:"at_once"`
		}
		check(loads.Decode(&load))
		latencies := make([]time.Duration, load.Users*load.Turns)
		var users errgroup.Group
		users.SetLimit(load.AtOnce)
		for user := range load.Users {
			users.Go(func() error {
				history := []*schema.Message{schema.SystemMessage(workload.Instructions)}
				for turn := range load.Turns {
					order, began := 1_000_000+rand.IntN(9_000_000), time.Now()
					history = append(history, schema.UserMessage(fmt.Sprintf(workload.Question, order)))
					answer, err := agent.Generate(ctx, history)
					if err != nil {
						return err
					} else if !strings.Contains(answer.Content, strconv.Itoa(order)) {
						return fmt.Errorf("a turn got the answer %q", answer.Content)
					}
					history, latencies[user*load.Turns+turn] = append(history, answer), time.Since(began)
				}
				return nil
			})
		}
		check(users.Wait())
		check(json.NewEncoder(os.Stdout).Encode(latencies))
	}
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
