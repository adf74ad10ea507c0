"""What `queueing up` needs: embedded servers, and a supervisor for them, the API and the workers."""
