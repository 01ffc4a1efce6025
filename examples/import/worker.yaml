redis: embedded

queues:
  imports: {process: [python3, worker.py]}
  pages: {process: [python3, worker.py]}
