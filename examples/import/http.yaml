redis: embedded

queues:
  imports: {url: "http://127.0.0.1:3000/", envelope: true}
  pages: {url: "http://127.0.0.1:3000/", envelope: true}
