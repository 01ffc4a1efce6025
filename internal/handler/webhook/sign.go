package webhook

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
)

// The headers of Standard Webhooks.
const (
	headerID        = "Webhook-Id"
	headerTimestamp = "Webhook-Timestamp"
	headerSignature = "Webhook-Signature"
)

func newSigner(secret string) (*standardwebhooks.Webhook, *SettingError) {
	const makeOne = `make one with: echo "whsec_$(openssl rand -base64 32)"`
	switch {
	case strings.HasPrefix(secret, "whsk_"), strings.HasPrefix(secret, "whpk_"):
		return nil, &SettingError{"is an Ed25519 key (whsk_ or whpk_), and jobd signs only with HMAC", "give a shared secret; " + makeOne}
	case strings.HasPrefix(secret, "whsec_"):
		signer, err := standardwebhooks.NewWebhook(secret)
		if err != nil {
			return nil, &SettingError{"starts with whsec_, but the rest is not base64", "give the whole secret, or " + makeOne}
		}
		return signer, nil
	}
	signer, err := standardwebhooks.NewWebhookRaw([]byte(secret))
	if err != nil {
		return nil, &SettingError{"has no value", "remove it, or " + makeOne}
	}
	return signer, nil
}

// sign adds the headers of Standard Webhooks, with one signature for each signer.
func sign(header http.Header, signers []*standardwebhooks.Webhook, ref string, payload []byte) error {
	// A full stop parts the id from the time in what is signed, so an id may not have one.
	id, now := strings.ReplaceAll(headerText(ref), ".", "%2E"), time.Now()
	signatures := make([]string, len(signers))
	for i, signer := range signers {
		var err error
		if signatures[i], err = signer.Sign(id, now, payload); err != nil {
			return fmt.Errorf("sign the request: %w", err)
		}
	}
	header.Set(headerID, id)
	header.Set(headerTimestamp, strconv.FormatInt(now.Unix(), 10))
	header.Set(headerSignature, strings.Join(signatures, " "))
	return nil
}
