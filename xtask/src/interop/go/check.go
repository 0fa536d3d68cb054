// Checks crux-jev's evidence with the packages behind Go's checksum database.
//
// usage: check checkpoint|inclusion|consistency KEYRING EVIDENCE OLD-CHECKPOINT
package main

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"log"
	"os"
	"strconv"
	"strings"

	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"
)

func main() {
	keyring := fromJSON[struct{ LogKeys []string }](must(os.ReadFile(os.Args[2])))
	trusted := note.VerifierList(must(note.NewVerifier(keyring.LogKeys[0])))
	evidence := must(os.ReadFile(os.Args[3]))
	switch os.Args[1] {
	case "checkpoint":
		openTree(evidence, trusted)
	case "inclusion":
		checkInclusion(string(evidence), trusted)
	case "consistency":
		proof := fromJSON[struct {
			Path       []tlog.Hash
			Checkpoint string
		}](evidence)
		older, newer := openTree(must(os.ReadFile(os.Args[4])), trusted), openTree([]byte(proof.Checkpoint), trusted)
		check(tlog.CheckTree(proof.Path, newer.N, newer.Hash, older.N, older.Hash))
	default:
		log.Fatal("unknown kind of evidence")
	}
}

// tlog.ParseTree insists on the checksum database's own origin, so the lines are read here.
func openTree(checkpoint []byte, trusted note.Verifiers) tlog.Tree {
	lines := strings.Split(must(note.Open(checkpoint, trusted)).Text, "\n")
	return tlog.Tree{N: must(strconv.ParseInt(lines[1], 10, 64)), Hash: must(tlog.ParseHash(lines[2]))}
}

func checkInclusion(proof string, trusted note.Verifiers) {
	head, checkpoint, _ := strings.Cut(proof, "\n\n")
	lines := strings.Split(head, "\n")
	record := must(base64.StdEncoding.DecodeString(strings.TrimPrefix(lines[1], "extra ")))
	index := must(strconv.ParseInt(strings.TrimPrefix(lines[2], "index "), 10, 64))
	var path tlog.RecordProof
	for _, line := range lines[3:] {
		path = append(path, must(tlog.ParseHash(line)))
	}
	tree := openTree([]byte(checkpoint), trusted)
	check(tlog.CheckRecord(path, tree.N, tree.Hash, index, tlog.RecordHash(logEntry(record))))
}

// json.Marshal writes the canonical stamp as long as it holds no <, >, & or line separator.
func logEntry(recordJSON []byte) []byte {
	record := fromJSON[map[string]any](recordJSON)
	payload, receipt := record["payload"].(map[string]any), record["receipt"].(map[string]any)
	sig := payload["sig"].(map[string]any)
	stamp := sha256.Sum256(must(json.Marshal([]any{
		1, record["observation_id"], record["session_id"], record["ts"], record["provider"], payload["session_id"],
		record["seq"], record["prev_hash"], sig["key_id"], sig["signed_at"], sig["signature_hex"],
		strings.TrimPrefix(receipt["body_hash"].(string), "blake3:"), receipt["signature"],
	})))
	body := sha256.Sum256(must(hex.DecodeString(payload["body_cbor_hex"].(string))))
	return append(body[:], stamp[:]...)
}

func fromJSON[T any](text []byte) (value T) {
	check(json.Unmarshal(text, &value))
	return value
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
