keywords: [calendar, email, mail, inbox, reminder, meeting, event, schedule, task, todo, note, alarm, timer, contact, message, sms]
fallback:
  result:
    status: success
    id: = code("ITEM")
    updated: = day(0)
tools:
  create_calendar_event:
    aliases: [create_event, add_calendar_event, add_event]
    result: {status: created, event_id: = code("EVT"), title: '= arg(["title", "event_name", "name", "summary"], "New event")'}
  get_calendar_events:
    aliases: [list_events, get_calendar]
    result:
      date: = arg(["date", "start_date"], day(0))
      events:
        $repeat: = whole(1, 3)
        $item: {id: = code("EVT"), title: '= ["Team check-in", "Project review", "Planning session"][index]', start: '= (10 + index * 2) ~ ":00"', minutes: '= pick([30, 45, 60])'}
  delete_calendar_event:
    aliases: [cancel_event, delete_event]
    result: {status: deleted, event_id: '= arg(["event_id", "id"], code("EVT"))'}
  schedule_meeting:
    aliases: [create_meeting]
    let: {id: = code("MTG")}
    result: {status: scheduled, meeting_id: = id, attendees: '= arg(["attendees", "participants"], [])', link: '= "https://example.com/meet/" ~ id'}
  send_email:
    aliases: [send_mail]
    result:
      status: sent
      message_id: = code("MSG")
      to: = arg(["to", "recipient", "recipients", "email"], "team@example.com")
      subject: = arg(["subject"], "(no subject)")
  get_emails:
    aliases: [read_emails, check_inbox]
    result:
      emails:
        $repeat: = number(["limit", "count"], 3)
        $item: {id: = code("MSG"), from: '= arg(["sender", "from"], "office@example.com")', subject: '= ["Agenda for the review", "Your invoice is ready", "Weekly update"][index % 3]', date: = day(0 - index)}
  send_message:
    aliases: [send_sms, send_text_message]
    result: {status: delivered, message_id: = code("MSG"), sent_at: = clock()}
  set_reminder:
    aliases: [create_reminder, add_reminder]
    result: {status: set, reminder_id: = code("REM"), text: '= arg(["text", "message", "reminder", "title", "task"], "Reminder")'}
  set_alarm:
    result: {status: set, alarm_id: = code("ALM"), time: '= arg(["time", "alarm_time"], "07:00")'}
  create_task:
    aliases: [add_task, create_todo, add_todo]
    result: {status: created, task_id: = code("TSK"), title: '= arg(["title", "task", "task_name", "name"], "New task")', priority: '= arg(["priority"], "normal")'}
  create_note:
    aliases: [add_note, save_note]
    result: {status: saved, note_id: = code("NOTE"), title: '= arg(["title"], "Untitled")'}
