# Checks receipt $1, which should bind prompt hash $2, with nothing of ours but the server.
set -euo pipefail
cd "$HOME"
printf 'Authorization: Bearer %s\n' "$(<"$CRUX_TOKEN_FILE")" >header
get() { curl --silent --show-error --fail --header @header "$CRUX_BASE_URL$1"; }
openssl_accepts() { openssl pkeyutl -verify -rawin -pubin -keyform DER -inkey key.der -sigfile signature -in "$1"; }

get "/v1/receipts/$1/verification?tenant_id=local" | jq --exit-status \
  '.signature_valid and .error_code == "OK" and .integrity.payload_hash_matches and .binding.chain_position_checked'

get '/v1/observations/aggregate?kind=model_invocation&limit=500' |
  jq --arg id "$1" '.observations | map(select(.payload.receipt_id == $id))' >listed.json
get "/v1/receipts/$1" | jq --exit-status --slurpfile listed listed.json '[.] == $listed[0]'
jq --raw-output '.[0].payload.body_cbor_hex' listed.json | xxd -revert -plain >body
jq --raw-output '.[0].payload.sig.signature_hex' listed.json | xxd -revert -plain >signature

# The constant is the DER header of an Ed25519 public key.
curl --silent --fail "$CRUX_BASE_URL/v1/receipts/signing-keys" |
  jq --raw-output '"302a300506032b6570032100" + .keys[0].publicKeyHex' | xxd -revert -plain >key.der
openssl_accepts body
grep --quiet --text --fixed-strings "$2" body

{ cat body; printf 0; } >longer
if openssl_accepts longer >/dev/null 2>&1; then
  echo "openssl accepted an altered body" >&2
  exit 1
fi
