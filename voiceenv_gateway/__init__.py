"""HTTP, WebSocket, MCP and the dashboard, as one more gRPC client."""
