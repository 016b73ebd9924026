package gateway

import (
	_ "embed"
	"encoding/json"
	"net/http"

	"github.com/tidwall/sjson"
	"go.yaml.in/yaml/v3"

	"skillbus/pkg/events"
)

//go:embed openapi.yaml
var openAPI []byte

// serveOpenAPI adds the very schemas that turns are checked against, so that the two cannot drift apart.
func serveOpenAPI(w http.ResponseWriter, _ *http.Request) error {
	var document any
	if err := yaml.Unmarshal(openAPI, &document); err != nil {
		return err
	}
	data, err := json.Marshal(document)
	for name, schema := range map[string][]byte{"Turn": events.TurnSchema, "Reply": events.ReplySchema, "Delta": events.DeltaSchema} {
		if err == nil {
			data, err = sjson.SetRawBytes(data, "components.schemas."+name, schema)
		}
	}
	if err != nil {
		return err
	}
	return JSON(w, json.RawMessage(data))
}
