//! TLS between servers. Each derives the same key pair from the installation's key, and accepts only
//! a peer that proves to have it too. So there is no certificate to issue, and none that expires.

use std::sync::Arc;

use aws_lc_rs::signature::Ed25519KeyPair;
use tokio_rustls::{
    TlsAcceptor, TlsConnector,
    rustls::{
        CertificateError, ClientConfig, DigitallySignedStruct, DistinguishedName, Error,
        ServerConfig, SignatureScheme,
        client::{
            AlwaysResolvesClientRawPublicKeys, Resumption,
            danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
        },
        crypto::{
            WebPkiSupportedAlgorithms, aws_lc_rs::default_provider,
            verify_tls13_signature_with_raw_key,
        },
        pki_types::{CertificateDer, PrivatePkcs8KeyDer, ServerName, UnixTime},
        server::{
            AlwaysResolvesServerRawPublicKeys,
            danger::{ClientCertVerified, ClientCertVerifier},
        },
        sign::CertifiedKey,
        version::TLS13,
    },
};

use crate::store::Vault;

pub struct Tls {
    pub connector: TlsConnector,
    pub acceptor: TlsAcceptor,
}

impl Tls {
    pub fn new(vault: &Vault) -> Self {
        Self::from_seed(vault.key_for("servers").as_ref()).expect("any 32 bytes make a key")
    }

    fn from_seed(seed: &[u8]) -> anyhow::Result<Self> {
        let provider = Arc::new(default_provider());
        let pair = Ed25519KeyPair::from_seed_unchecked(seed)?.to_pkcs8v1()?;
        let private = PrivatePkcs8KeyDer::from(pair.as_ref().to_vec());
        let private = provider.key_provider.load_private_key(private.into())?;
        let public = private.public_key().ok_or(Error::NoCertificatesPresented)?.to_vec();
        let key = Arc::new(CertifiedKey::new(vec![public.clone().into()], private));
        let same_key =
            Arc::new(SameKey { public, algorithms: provider.signature_verification_algorithms });

        let mut client = ClientConfig::builder_with_provider(provider.clone())
            .with_protocol_versions(&[&TLS13])?
            .dangerous()
            .with_custom_certificate_verifier(same_key.clone())
            .with_client_cert_resolver(Arc::new(AlwaysResolvesClientRawPublicKeys::new(
                key.clone(),
            )));
        client.resumption = Resumption::disabled();
        let mut server = ServerConfig::builder_with_provider(provider)
            .with_protocol_versions(&[&TLS13])?
            .with_client_cert_verifier(same_key)
            .with_cert_resolver(Arc::new(AlwaysResolvesServerRawPublicKeys::new(key)));
        server.send_tls13_tickets = 0;
        Ok(Self { connector: Arc::new(client).into(), acceptor: Arc::new(server).into() })
    }
}

#[derive(Debug)]
struct SameKey {
    public: Vec<u8>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl SameKey {
    fn require(&self, shown: &CertificateDer<'_>) -> Result<(), Error> {
        match **shown == *self.public {
            true => Ok(()),
            false => Err(CertificateError::UnknownIssuer.into()),
        }
    }
}

/// What both kinds of verifier have in common.
macro_rules! signatures {
    () => {
        fn verify_tls12_signature(
            &self,
            _: &[u8],
            _: &CertificateDer<'_>,
            _: &DigitallySignedStruct,
        ) -> Result<HandshakeSignatureValid, Error> {
            Err(CertificateError::BadSignature.into())
        }

        fn verify_tls13_signature(
            &self,
            message: &[u8],
            _: &CertificateDer<'_>,
            signature: &DigitallySignedStruct,
        ) -> Result<HandshakeSignatureValid, Error> {
            let key = self.public.as_slice().into();
            verify_tls13_signature_with_raw_key(message, &key, signature, &self.algorithms)
        }

        fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
            vec![SignatureScheme::ED25519]
        }

        fn requires_raw_public_keys(&self) -> bool {
            true
        }
    };
}

impl ServerCertVerifier for SameKey {
    fn verify_server_cert(
        &self,
        shown: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        self.require(shown).map(|()| ServerCertVerified::assertion())
    }

    signatures!();
}

impl ClientCertVerifier for SameKey {
    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        &[]
    }

    fn verify_client_cert(
        &self,
        shown: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: UnixTime,
    ) -> Result<ClientCertVerified, Error> {
        self.require(shown).map(|()| ClientCertVerified::assertion())
    }

    signatures!();
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Says whether each end accepted the other.
    async fn shake_hands(connector: &TlsConnector, acceptor: &TlsAcceptor) -> (bool, bool) {
        let (near, far) = tokio::io::duplex(64 * 1024);
        let name = "peer".try_into().unwrap();
        let (client, server) = tokio::join!(connector.connect(name, near), acceptor.accept(far));
        (client.is_ok(), server.is_ok())
    }

    #[tokio::test]
    async fn each_end_insists_on_the_key() {
        let [ours, twin, theirs] = [1, 1, 2].map(|byte| Tls::from_seed(&[byte; 32]).unwrap());
        assert_eq!(shake_hands(&ours.connector, &twin.acceptor).await, (true, true));
        assert_eq!(shake_hands(&ours.connector, &theirs.acceptor).await, (false, false));

        // A stranger who trusts our server, and shows their own key, or ours without having it.
        let key_of = |tls: &Tls| {
            let keys = &tls.connector.config().client_auth_cert_resolver;
            keys.resolve(&[], &[SignatureScheme::ED25519]).unwrap()
        };
        for shown in [&theirs, &ours] {
            let key = CertifiedKey::new(key_of(shown).cert.clone(), key_of(&theirs).key.clone());
            let mut stranger = ClientConfig::clone(ours.connector.config());
            stranger.client_auth_cert_resolver =
                Arc::new(AlwaysResolvesClientRawPublicKeys::new(key.into()));
            assert!(!shake_hands(&Arc::new(stranger).into(), &ours.acceptor).await.1);
        }
    }
}
