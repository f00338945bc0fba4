// Marks the HTTP agent of Flyball's own requests, such as those to S3. A worker observes the requests of tasks, and must
// not take these for a task's.

export const ownRequestKey = Symbol("Flyball's own request");
