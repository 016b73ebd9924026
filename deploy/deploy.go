// Package deploy holds the files that run skillbus in production, so that tests can run those very files.
package deploy

import "embed"

// Broker is the cluster's configuration, and the script that makes its secrets.
//
//go:embed secrets.sh nats/*.conf
var Broker embed.FS
