// This program talks to a gateway through OpenAI's Go client. It is a module of its own, as that client is slow to build.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/openai/openai-go/v3"
)

func main() {
	ctx, client := context.Background(), openai.NewClient()
	models, err := client.Models.List(ctx)
	check(err)
	fmt.Println("models:", models.Data[0].ID)

	chat := openai.ChatCompletionNewParams{Model: "bot", Messages: []openai.ChatCompletionMessageParamUnion{openai.UserMessage(`refund {"order_id": "1001"}`)}}
	question, err := client.Chat.Completions.New(ctx, chat)
	check(err)
	fmt.Println("asked:", question.Choices[0].Message.Content)

	chat.Messages = append(chat.Messages, question.Choices[0].Message.ToParam(), openai.UserMessage("yes"))
	stream, whole := client.Chat.Completions.NewStreaming(ctx, chat), openai.ChatCompletionAccumulator{}
	for stream.Next() {
		whole.AddChunk(stream.Current())
	}
	check(stream.Err())
	fmt.Println("streamed:", whole.Choices[0].Message.Content)

	chat.Model = "nobody"
	_, err = client.Chat.Completions.New(ctx, chat)
	if refusal, ok := errors.AsType[*openai.Error](err); ok {
		fmt.Println("error:", refusal.StatusCode, refusal.Code)
	}
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
