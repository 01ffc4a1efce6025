package redisconn

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"jobd/internal/lazyregexp"
)

// parameters lists, under jobd's names, those that each kind of URL takes beside the ones for TLS.
var parameters = map[topology][]string{
	standalone: {"db", "username", "password", "client_name"},
	socket:     {"db", "username", "password", "client_name"},
	sentinel:   {"addr", "master_name", "db", "username", "password", "sentinel_username", "sentinel_password", "client_name"},
	cluster:    {"addr", "username", "password", "client_name"},
}

var tlsParameters = []string{"ssl", "skip_verify", "ssl_cert_reqs", "ssl_check_hostname", "ssl_ca_certs", "ssl_certfile", "ssl_keyfile"}

// synonyms has other clients' names for these parameters, as plain spells them.
var synonyms = map[string]string{
	"database": "db", "virtualhost": "db", "user": "username", "connectionname": "client_name",
	"master": "master_name", "sentinelmasterid": "master_name", "servicename": "master_name",
	"tls": "ssl", "insecure": "skip_verify", "insecureskipverify": "skip_verify",
	"rejectunauthorized": "ssl_cert_reqs", "tlsrejectunauthorized": "ssl_cert_reqs", "verifypeer": "ssl_cert_reqs",
}

// tuning has the parameters, as plain spells them, that tune another client. They are passed over, so that one URL
// serves a producer and jobd. jobd keeps its own timeouts and never repeats a call, since its promises rest on that.
var tuning = strings.Fields(`
	timeout sockettimeout socketconnecttimeout connecttimeout commandtimeout dialtimeout readtimeout writetimeout
	socketkeepalive keepalive nodelay healthcheckinterval family protocol decoderesponses encoding encodingerrors
	retryontimeout retryonerror maxretries maxretriesperrequest minretrybackoff maxretrybackoff abortconnect
	maxconnections poolsize pooltimeout poolfifo minidleconns maxidleconns maxactiveconns connmaxidletime connmaxlifetime idletimeout
	lazyconnect enablereadycheck enableofflinequeue enableautopipelining libname libversion`)

// plain is a parameter's name without the case and the punctuation in which clients differ.
func plain(name string) string { return strings.ToLower(punctuation.Replace(name)) }

var punctuation = strings.NewReplacer("_", "", "-", "", ".", "")

var showable = lazyregexp.New(`^[A-Za-z_.-]{1,40}$`)

// readQuery returns the parameters under jobd's names. A "+" stands for itself, as it does in the rest of a URL.
func (t *Target) readQuery(text string) (url.Values, error) {
	allowed := parameters[t.topology]
	if t.topology != socket {
		allowed = slices.Concat(allowed, tlsParameters)
	}
	query := url.Values{}
	for pair := range strings.SplitSeq(text, "&") {
		name, value, paired := strings.Cut(pair, "=")
		i := slices.IndexFunc(allowed, func(known string) bool { return plain(known) == plain(name) || known == synonyms[plain(name)] })
		switch {
		case i >= 0:
			query.Add(allowed[i], unescape(value))
		case pair == "" || slices.Contains(tuning, plain(name)):
		case plain(name) == "keyprefix" || plain(name) == "prefix":
			return nil, errors.New("the Redis URL has a key prefix: give it as the setting prefix, or as JOBD_PREFIX")
		case query.Has("password") || query.Has("sentinel_password") || !paired || !showable().MatchString(name):
			// The name may be the rest of a password.
			return nil, fmt.Errorf(`the Redis URL has an unknown parameter: write a password's "&" as %%26; this scheme takes only %s`, strings.Join(allowed, ", "))
		default:
			return nil, fmt.Errorf("the Redis URL has the unknown parameter %q: remove it; this scheme takes only %s", name, strings.Join(allowed, ", "))
		}
	}
	return query, nil
}

// unescape decodes text that is percent-encoded, and takes any other as it is.
func unescape(text string) string {
	if decoded, err := url.PathUnescape(text); err == nil {
		return decoded
	}
	return text
}

func (t *Target) readParameters(query url.Values) error {
	o := &t.options
	o.Username, o.Password = query.Get("username"), query.Get("password")
	o.SentinelUsername, o.SentinelPassword = query.Get("sentinel_username"), query.Get("sentinel_password")
	o.ClientName, o.MasterName = query.Get("client_name"), query.Get("master_name")
	if t.topology == sentinel && o.MasterName == "" {
		return errors.New("the Sentinel URL does not name the primary: add ?master_name=NAME")
	}
	if strings.ContainsAny(o.MasterName, "?=") {
		return errors.New("the Sentinel URL's master_name runs into the next parameter: separate parameters with &")
	}
	return nil
}

// switches has the words for on and off, with redis-py's and Lettuce's for whether to check a certificate.
var switches = map[string]bool{
	"true": true, "t": true, "1": true, "yes": true, "required": true, "cert_required": true, "optional": true, "cert_optional": true, "2": true, "full": true,
	"false": false, "f": false, "0": false, "no": false, "none": false, "cert_none": false,
}

// readTLS sets up encryption, if the scheme or a parameter asks for it.
func (t *Target) readTLS(byScheme bool, host string, query url.Values) error {
	on := map[string]bool{"ssl": byScheme, "skip_verify": false, "ssl_cert_reqs": true, "ssl_check_hostname": true}
	for name := range on {
		if !query.Has(name) {
			continue
		}
		var known bool
		if on[name], known = switches[strings.TrimPrefix(strings.ToLower(query.Get(name)), "ssl.")]; !known {
			return fmt.Errorf("the Redis URL's %s is neither on nor off: write true or false, or required or none", name)
		}
	}
	if byScheme && !on["ssl"] {
		return errors.New("the Redis URL turns TLS on with its scheme and off with a parameter: remove the parameter, or start with redis://")
	}
	if !on["ssl"] {
		if i := slices.IndexFunc(tlsParameters[1:], query.Has); i >= 0 {
			return fmt.Errorf("the Redis URL's %s needs a TLS scheme: start it with rediss://, or remove that parameter", tlsParameters[1+i])
		}
		return nil
	}
	config := &tls.Config{MinVersion: tls.VersionTLS12, InsecureSkipVerify: on["skip_verify"] || !on["ssl_cert_reqs"]}
	// Sentinels and primaries are separate hosts, each checked under its own name.
	if t.topology != sentinel {
		config.ServerName = host
	}
	if !config.InsecureSkipVerify && !on["ssl_check_hostname"] {
		config.InsecureSkipVerify = true
		config.VerifyConnection = func(s tls.ConnectionState) error { return verifyChain(s.PeerCertificates, config.RootCAs) }
	}
	t.options.TLSConfig = config
	files := TLS{CA: query.Get("ssl_ca_certs"), Cert: query.Get("ssl_certfile"), Key: query.Get("ssl_keyfile")}
	if files.Key == "" {
		files.Key = files.Cert
	} else if files.Cert == "" {
		return errors.New("the Redis URL has ssl_keyfile without ssl_certfile: give both")
	}
	if err := files.Apply(config); err != nil {
		return fmt.Errorf("the Redis URL's TLS files: %w", err)
	}
	return nil
}

// verifyChain checks who signed a server's certificate, and not whom it names.
func verifyChain(chain []*x509.Certificate, roots *x509.CertPool) error {
	options := x509.VerifyOptions{Roots: roots, Intermediates: x509.NewCertPool()}
	for _, certificate := range chain[1:] {
		options.Intermediates.AddCert(certificate)
	}
	_, err := chain[0].Verify(options)
	return err
}
