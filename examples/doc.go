// Package examples holds programs to copy: plugins, and consumers of the stream.
package examples
