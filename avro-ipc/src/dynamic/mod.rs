//! Values, clients and servers for protocols that are known only at run time.
