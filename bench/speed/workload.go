package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"skillbus/internal/tokens"
)

// language is the wording of a workload. Each text takes an order's number.
type language struct{ question, answer, rule, summary, product string }

var (
	english = language{
		question: "Hello, could you tell me where my order %d is, and when it will arrive?",
		answer:   "Your order %d has left our warehouse and is with the carrier now. It should reach you on Thursday before six in the evening. I will gladly help if there is anything else that you would like to know.",
		rule:     "Rule %d: look the order up before you answer, quote only what the tool returned, and never promise a date that the carrier has not given.\n",
		summary:  "The customer asked where several orders are. Each was looked up and found to be with the carrier, due on Thursday evening. Nothing was changed or refunded, and no question is open.",
		product:  "Cotton shirt with long sleeves",
	}
	chinese = language{
		question: "你好，请问我的订单%d现在到哪里了，什么时候能送到？",
		answer:   "您的订单%d已经从仓库发出，目前正在由快递公司运送，预计周四晚上六点之前送达。" + strings.Repeat("如果您还有其他想了解的问题，随时告诉我，我很乐意为您继续查询和处理。", 5),
		rule:     "规则%d：回答之前先查询订单，只引用工具返回的内容，不要承诺快递公司没有给出的日期。\n",
		summary:  "顾客询问了几个订单的位置。每个订单都已查询，正在运送中，预计周四晚上送达。没有修改或退款，也没有未解决的问题。",
		product:  "纯棉长袖衬衫",
	}
)

// workload is what every system is given. The peers fetch it as JSON.
type workload struct {
	Instructions string     `json:"instructions"`
	Question     string     `json:"question"`
	Tools        []toolSpec `json:"tools"`
}

type toolSpec struct {
	Name        string          `json:"name"`
	Description string          `json:"description"`
	Parameters  json.RawMessage `json:"parameters"`
}

func (l language) workload() workload {
	w := workload{Question: l.question}
	for i := 1; tokens.Count(w.Instructions) < 1500; i++ {
		w.Instructions += fmt.Sprintf(l.rule, i)
	}
	for _, thing := range []string{"order", "parcel", "invoice", "payment", "warranty"} {
		w.Tools = append(w.Tools, toolSpec{
			"get_" + thing, "Look up the " + thing + " of one order. Use it when the customer asks about that.",
			[]byte(`{"type":"object","properties":{"order_id":{"type":"string","description":"The order's number."}},"required":["order_id"]}`),
		})
	}
	return w
}

// backend is the model and the tool. It reads only the end of each request, since it shares the cores with the system
// that is timed.
type backend struct {
	language
	// resultBytes is the size of the tool's answer.
	resultBytes int
	// delay is how long the model thinks.
	delay time.Duration
	// firstTokens holds, by order, when a streamed answer began.
	firstTokens      sync.Map
	calls, summaries atomic.Int64
}

func (b *backend) handler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("POST /v1/chat/completions", b.complete)
	mux.HandleFunc("POST /tool", func(w http.ResponseWriter, r *http.Request) {
		arguments, _ := io.ReadAll(r.Body)
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write(b.order(arguments))
	})
	tools := mcp.NewServer(&mcp.Implementation{Name: "orders", Version: "1"}, nil)
	for _, spec := range b.workload().Tools {
		tools.AddTool(&mcp.Tool{Name: spec.Name, InputSchema: spec.Parameters}, func(_ context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: string(b.order(bytes.Clone(r.Params.Arguments)))}}}, nil
		})
	}
	mux.Handle("/mcp", mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return tools }, &mcp.StreamableHTTPOptions{JSONResponse: true}))
	mux.HandleFunc("GET /workload", func(w http.ResponseWriter, _ *http.Request) { _ = json.NewEncoder(w).Encode(b.workload()) })
	return mux
}

var buffers = sync.Pool{New: func() any { return &bytes.Buffer{} }}

func (b *backend) complete(w http.ResponseWriter, r *http.Request) {
	buffer, _ := buffers.Get().(*bytes.Buffer)
	defer buffers.Put(buffer)
	buffer.Reset()
	_, _ = buffer.ReadFrom(r.Body) // a request that is cut short gets a wrong answer, which the load counts
	body := buffer.Bytes()
	time.Sleep(b.delay)
	lead, _, _ := strings.Cut(b.question, "%d")
	asked := bytes.LastIndex(body, []byte(lead))
	var order int
	if asked >= 0 {
		order, _ = strconv.Atoi(string(body[asked+len(lead):][:orderDigits]))
	}
	message, answer := "", fmt.Sprintf(b.answer, order)
	switch {
	case !bytes.Contains(body, []byte(`"tools":`)):
		b.summaries.Add(1)
		message = `"content":"` + b.summary + `"`
	case !bytes.Contains(body[max(asked, 0):], []byte(`"tool_call_id"`)):
		message = fmt.Sprintf(`"content":null,"tool_calls":[{"index":0,"id":"call_%d","type":"function","function":{"name":"get_order","arguments":"{\"order_id\":\"%d\"}"}}]`, rand.Int64(), order)
	default:
		message = `"content":"` + answer + `"`
	}
	finish := `"finish_reason":"stop"}],"usage":` + fmt.Sprintf(`{"prompt_tokens":%d,"completion_tokens":50,"total_tokens":%d}}`, len(body)/4, len(body)/4+50)
	start := fmt.Sprintf(`{"id":"chatcmpl-%d","model":"main","choices":[{"index":0,`, rand.Int64())
	if !bytes.Contains(body, []byte(`"stream":true`)) {
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, start+`"message":{"role":"assistant",`+message+"},"+finish)
		return
	}
	w.Header().Set("Content-Type", "text/event-stream")
	if strings.Contains(message, answer) {
		const piece = 20 // characters
		b.firstTokens.Store(order, time.Now())
		rest := []rune(answer)
		for ; len(rest) > piece; rest = rest[piece:] {
			_, _ = io.WriteString(w, "data: "+start+`"delta":{"content":"`+string(rest[:piece])+"\"}}]}\n\n")
			_ = http.NewResponseController(w).Flush()
		}
		message = `"content":"` + string(rest) + `"`
	}
	_, _ = io.WriteString(w, "data: "+start+`"delta":{`+message+"},"+finish+"\n\ndata: [DONE]\n\n")
}

// order is the tool's answer, whose values differ from call to call.
func (b *backend) order(arguments []byte) []byte {
	b.calls.Add(1)
	order := fmt.Appendf(bytes.TrimSuffix(bytes.TrimSpace(arguments), []byte("}")), `,"status":"shipped","tracking":"TRK%d","placed":"2026-%02d-%02d","items":[`, rand.Int32(), 1+rand.IntN(12), 1+rand.IntN(28))
	for len(order) < b.resultBytes-100 {
		order = fmt.Appendf(order, `{"sku":"SKU-%d","name":%q,"colour":%q,"quantity":%d,"price":%d.%02d,"gift_wrapped":false},`,
			100000+rand.IntN(900000), b.product, []string{"red", "navy", "white"}[rand.IntN(3)], 1+rand.IntN(3), 5+rand.IntN(95), rand.IntN(100))
	}
	return append(order[:len(order)-1], `],"note":"Leave it with the neighbour."}`...)
}

const orderDigits = 7

var orders atomic.Int64

// newOrder scatters its numbers, and repeats none: a turn's id is made of one, and would be taken for a resend.
func newOrder() int { return 1_000_000 + int(orders.Add(1)*5_562_307%9_000_000) }
