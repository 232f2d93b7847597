//! The error codes of the network.

/// Why a fetch failed.
#[derive(Debug, Clone, Copy, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum FetchCode {
    /// The URL is not plain HTTPS on port 443.
    UrlRefused,
    /// The server has an address that is not public.
    AddressRefused,
    /// The server is not among those allowed for this request.
    HostRefused,
    /// The name did not resolve.
    DnsFailed,
    /// No connection could be made.
    ConnectFailed,
    /// The owner's proxy could not be reached, or would not connect.
    ProxyFailed,
    /// The server's certificate or handshake is bad.
    TlsFailed,
    /// The redirects did not end.
    TooManyRedirects,
    /// The body is compressed in a way that was not asked for.
    EncodingRefused,
    /// The body is over the size limit.
    DownloadTooLarge,
    /// The server stalled, or the time ran out.
    FetchTimeout,
    /// The answer is cut short or is not HTTP.
    TransferFailed,
    /// The server answered with an error.
    HttpStatus,
    /// The server asks for fewer requests.
    RateLimited,
    /// A setting under `[network]` cannot be used.
    NetworkSettingInvalid,
}
