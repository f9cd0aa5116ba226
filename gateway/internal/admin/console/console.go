// Package console serves the web console. It is static files only: all that it shows, it asks of the HTTP API.
package console

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"io/fs"
	"net/http"
	"path"
)

//go:embed assets
var embedded embed.FS

const pageFile = "assets/index.html"

// loader is the page's first script. A proxy may serve the page at /ops/sluice as well as at /ops/sluice/, and
// tells the gateway of neither. Without the slash, the page would ask another application for /ops/assets/main.js.
const loader = `
if (location.pathname.endsWith("/")) document.head.append(document.importNode(document.querySelector("template").content, true));
else location.replace(location.origin + location.pathname + "/" + location.search + location.hash);
`

var loaderDigest = sha256.Sum256([]byte(loader))

// With no trusted types allowed, the browser itself refuses to turn any string into markup.
var policy = "default-src 'none'; script-src 'self' 'sha256-" + base64.StdEncoding.EncodeToString(loaderDigest[:]) + "'; " +
	"style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// The system's own table of types may be wrong, and a browser refuses a module of the wrong type.
var contentTypes = map[string]string{
	".html": "text/html; charset=utf-8",
	".css":  "text/css; charset=utf-8",
	".js":   "text/javascript; charset=utf-8",
	".svg":  "image/svg+xml",
}

// Mount adds the console's page at / and its files under /assets/.
func Mount(mux *http.ServeMux) {
	mux.HandleFunc("GET /{$}", func(w http.ResponseWriter, r *http.Request) { serve(w, r, pageFile) })
	mux.HandleFunc("GET /assets/", func(w http.ResponseWriter, r *http.Request) { serve(w, r, r.URL.Path[1:]) })
}

// withLoader puts all that follows the page's title into a template, from which a browser fetches nothing ahead of time.
func withLoader(page []byte) []byte {
	page = bytes.Replace(page, []byte("</title>"), []byte("</title><template>"), 1)
	return bytes.Replace(page, []byte("</head>"), []byte("</template><script>"+loader+"</script></head>"), 1)
}

func serve(w http.ResponseWriter, r *http.Request, name string) {
	content, err := fs.ReadFile(embedded, name)
	if err != nil {
		http.NotFound(w, r)
		return
	}
	if name == pageFile {
		content = withLoader(content)
	}
	header := w.Header()
	header.Set("Content-Type", contentTypes[path.Ext(name)])
	header.Set("Content-Security-Policy", policy)
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Referrer-Policy", "no-referrer")
	// After an upgrade, no old module may meet a new one.
	header.Set("Cache-Control", "no-cache")
	_, _ = w.Write(content) // it fails only when the browser has gone
}
