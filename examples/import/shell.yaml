redis: embedded

queues:
  imports: {command: [sh, import.sh], envelope: true}
  pages: {command: [sh, page.sh]}
