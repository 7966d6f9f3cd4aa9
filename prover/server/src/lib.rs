//! A proving server and its workers.
