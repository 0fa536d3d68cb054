//! The log key's other use: signing a root in a COSE receipt of inclusion (RFC 9942).

use crate::{Error, Hash, Signer, Verifier};

impl Signer {
    /// The signature of a `COSE_Sign1` with this protected header, whose payload is `root`.
    ///
    /// The signed bytes begin with 0x84, as no UTF-8 text does, so no header turns this into a
    /// signature on a checkpoint.
    pub fn sign_cose_root(&self, protected: &[u8], root: &Hash) -> [u8; 64] {
        self.sign(&cose_signing_input(protected, root))
    }
}

impl Verifier {
    /// Checks what [`Signer::sign_cose_root`] made.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidSignature`].
    pub fn verify_cose_root(
        &self,
        protected: &[u8],
        root: &Hash,
        signature: &[u8],
    ) -> Result<(), Error> {
        self.verify(&cose_signing_input(protected, root), signature)
    }
}

/// The bytes that a `COSE_Sign1` signs: the `Sig_structure` of RFC 9052, with no external data.
pub fn cose_signing_input(protected: &[u8], payload: &[u8]) -> Vec<u8> {
    use minicbor::bytes::ByteSlice;
    let [protected, external, payload] = [protected, &[], payload].map(<&ByteSlice>::from);
    #[expect(
        clippy::expect_used,
        reason = "text and bytes always encode, and a Vec takes any write"
    )]
    minicbor::to_vec(("Signature1", protected, external, payload)).expect("encoding cannot fail")
}
